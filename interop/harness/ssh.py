"""An OpenSSH server and agent. nss_wrapper gives the server a made-up user, so the machine's own are not involved."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from harness.servers import ACCOUNT, LOOPBACK, call, free_port, is_listening, running, server_folder
from harness.tools import SERVERS, SYSTEM_PATH

BIN = SERVERS / "bin"


class Sshd:
    """Trusts the key `user`, the password, and certificates from the key `authority`. Keys are files in `folder`."""

    def __init__(self, folder: Path, user: str) -> None:
        self.folder = folder
        self.home = folder / "home"
        self.port = free_port()
        self.user = user
        self.password = f"password of {user}"
        self.settings: list[str] = []
        call("mkdir", self.home, folder=folder)
        for name in ("host", "user", "authority"):
            self.generate(name)
        self.generate("other_host", "-t", "ecdsa")
        self.authorize("user")

    def generate(self, name: str, *flags: str) -> str:
        """Gives the private key."""
        call(BIN / "ssh-keygen", "-N", "", "-C", name, "-f", name, *flags, folder=self.folder)
        return self.read(name)

    def certify(self, name: str, principal: str, *flags: str) -> str:
        flags = ("-s", "authority", "-I", name, "-n", principal, *flags)
        call(BIN / "ssh-keygen", *flags, f"{name}.pub", folder=self.folder)
        return self.read(f"{name}-cert.pub")

    def authorize(self, name: str) -> None:
        with (self.folder / "authorized").open("a") as keys:
            keys.write(self.read(f"{name}.pub"))

    def read(self, name: str) -> str:
        return (self.folder / name).read_text()

    def running(self) -> AbstractContextManager[None]:
        digest = call(BIN / "openssl", "passwd", "-6", self.password, folder=self.folder).strip()
        ids = f"{ACCOUNT.pw_uid}:{ACCOUNT.pw_gid}"
        (self.folder / "passwd").write_text(f"{self.user}:{digest}:{ids}::{self.home}:/bin/sh\n")
        (self.folder / "group").write_text(f"{self.user}:x:{ACCOUNT.pw_gid}:\n")
        settings = [
            *self.settings,
            f"ListenAddress {LOOPBACK}:{self.port}",
            f"HostKey {self.folder}/host",
            f"HostKey {self.folder}/other_host",
            f"AuthorizedKeysFile {self.folder}/authorized",
            f"TrustedUserCAKeys {self.folder}/authority.pub",
            f"SetEnv PATH={BIN}:{SYSTEM_PATH}",
            f"PermitOpen {LOOPBACK}:*",
            "PerSourcePenalties no",
            "StrictModes no",
            "PidFile none",
            "LogLevel DEBUG1",
        ]
        (self.folder / "settings").write_text("\n".join(settings))
        environment = {
            "LD_PRELOAD": str(SERVERS / "lib/libnss_wrapper.so"),
            "NSS_WRAPPER_PASSWD": str(self.folder / "passwd"),
            "NSS_WRAPPER_GROUP": str(self.folder / "group"),
        }
        command = (BIN / "sshd", "-D", "-e", "-f", self.folder / "settings")
        return running(*command, folder=self.folder, is_ready=lambda: is_listening(self.port), environment=environment)

    @contextmanager
    def agent(self, *keys: str) -> Iterator[str]:
        """Runs an agent that holds the keys, and gives its socket."""
        socket = self.folder / "agent"
        with running(BIN / "ssh-agent", "-D", "-a", socket, folder=self.folder, is_ready=socket.exists):
            call(BIN / "ssh-add", *keys, folder=self.folder, environment={"SSH_AUTH_SOCK": str(socket)})
            yield str(socket)


@contextmanager
def prepare(user: str) -> Iterator[Sshd]:
    """Gives a server that is not running yet."""
    with server_folder() as folder:
        yield Sshd(folder, user)
