"""The file and remote-exec provisioners, against OpenSSH. Tests that take `either` hold for Terraform too."""

import json
import random
import signal
from pathlib import Path

import pytest

from harness import proxy, ssh
from harness.project import Project
from harness.servers import LOOPBACK, wait_until
from harness.ssh import Sshd
from harness.tools import Engine

TOUCH = 'provisioner "remote-exec" { inline = ["touch reached"] }'


@pytest.fixture(params=[Engine.OXISOL, Engine.TERRAFORM], ids=str)
def either(request: pytest.FixtureRequest, project: Project) -> Project:
    project.engine = request.param
    return project


def configure(project: Project, server: Sshd, provisioners: str, secret: str = "", **overrides: object) -> None:
    """Writes one resource with a connection to the server. The argument that `secret` names is sensitive."""
    defaults = {"host": LOOPBACK, "port": server.port, "user": server.user, "private_key": server.read("user")}
    script_path = str(server.folder / "script_%RAND%.sh")
    values = defaults | {"timeout": "60s", "script_path": script_path} | overrides
    lines = [f"{name} = {'sensitive' * (name == secret)}({json.dumps(value)})" for name, value in values.items()]
    connection = "\n".join(["connection {", *lines, "}"])
    project.write(f'resource "terraform_data" "server" {{\n{connection}\n{provisioners}\n}}\n')


def upload(destination: str, **origin: str) -> str:
    [(name, value)] = origin.items()
    return f'provisioner "file" {{\n{name} = {json.dumps(value)}\ndestination = {json.dumps(destination)}\n}}\n'


def files(folder: Path) -> dict[str, str]:
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def is_tainted(project: Project) -> bool:
    return project.state()["resources"][0]["instances"][0].get("status") == "tainted"


def test_scripts_run_in_order_on_create_and_destroy(either: Project, sshd: Sshd) -> None:
    either.write("echo one >> log", "one.sh")
    either.write("#!/bin/bash\necho two ${BASH_VERSION:+bash} >> log", "two.sh")
    provisioners = """
        provisioner "remote-exec" {
          inline = ["word=kept", "false", "test -t 1 && echo $word >> log", "echo out", "printf err >&2"]
        }
        provisioner "remote-exec" { scripts = ["one.sh", "two.sh"] }
        provisioner "remote-exec" {
          when   = destroy
          script = "one.sh"
        }"""
    configure(either, sshd, provisioners, secret="private_key")
    output = either.apply().stdout
    assert "terraform_data.server (remote-exec): out\n" in output
    # Terraform sometimes drops a last line that has no line break.
    assert either.engine != Engine.OXISOL or "out\nterraform_data.server (remote-exec): err\n" in output
    either.apply("-destroy")
    assert files(sshd.home) == {"log": "kept\none\ntwo bash\none\n"}
    assert [script.read_text() for script in sshd.folder.glob("script_[0-9]*.sh")] == [""] * 4


def test_a_background_process_does_not_hold_the_script(either: Project, sshd: Sshd) -> None:
    # It holds the output open until the test ends it. Were it waited for, it would give up and leave `outlasted`.
    waiting = "for _ in $(seq 600); do [ -e go ] && exit; sleep 0.1; done; touch outlasted"
    commands = ["trap '' HUP", f"({waiting}) &", "echo own"]
    configure(either, sshd, f'provisioner "remote-exec" {{ inline = {json.dumps(commands)} }}')
    output = either.apply().stdout
    (sshd.home / "go").touch()
    assert "(remote-exec): own" in output
    assert not (sshd.home / "outlasted").exists()


def test_a_failed_script_taints_unless_told_to_continue(either: Project, sshd: Sshd) -> None:
    provisioners = """
        provisioner "remote-exec" {
          inline     = ["exit 3"]
          on_failure = continue
        }
        provisioner "remote-exec" { inline = ["touch second", "exit 47"] }
        """
    configure(either, sshd, provisioners + TOUCH)
    assert " 47" in either.apply(expect=1).stderr
    assert is_tainted(either)
    assert list(files(sshd.home)) == ["second"]


def test_uploads_follow_the_trailing_slash(either: Project, sshd: Sshd) -> None:
    either.write("a", "site/a")
    either.write("b", "site/deep/er/b")
    either.write("z", "site/z")
    (either.folder / "site/link").symlink_to("a")
    provisioners = [
        'provisioner "remote-exec" { inline = ["mkdir whole contents slash"] }\n',
        upload("whole", source="site"),
        upload("contents", source="site/"),
        upload("renamed", source="site/deep"),
        upload("slash/", source="site/a"),
        upload(str(sshd.home / "absolute"), content="é\n"),
        upload("empty", content=""),
    ]
    configure(either, sshd, "".join(provisioners))
    either.apply()
    site = {"a": "a", "deep/er/b": "b", "link": "a", "z": "z"}
    expected = {f"{folder}/{name}": text for folder in ("whole/site", "contents") for name, text in site.items()}
    assert files(sshd.home) == expected | {"renamed/er/b": "b", "slash/slash": "a", "absolute": "é\n", "empty": ""}


def test_a_file_larger_than_the_window_arrives_whole(project: Project, sshd: Sshd) -> None:
    data = random.Random(1).randbytes(5_000_000)
    (project.folder / "large").write_bytes(data)
    configure(project, sshd, upload(".", source="large") + upload(".", content="text"))
    project.apply()
    assert (sshd.home / "large").read_bytes() == data
    assert (sshd.home / "tf-file-content").read_text() == "text"


def test_remote_paths_stay_text(project: Project, sshd: Sshd) -> None:
    name = "-a b's $(touch expanded); *"
    configure(project, sshd, upload(name, content="text") + TOUCH, script_path=f"{name}.sh")
    project.apply()
    assert files(sshd.home) == {name: "text", f"{name}.sh": "", "reached": ""}


@pytest.mark.parametrize(
    ("provisioner", "message"),
    [
        (upload("absent/file", content="text"), "No such file"),
        (upload("absent", source="site/"), "No such file"),
        (upload("~/file", content="text"), "relative paths start in the home folder"),
        (upload("file", source="absent"), "The source cannot be read"),
        ('provisioner "remote-exec" { script = "absent" }', "A script cannot be read"),
        ('provisioner "remote-exec" { inline = [null] }', "a null or an empty string in inline"),
    ],
    ids=["no parent", "no folder", "tilde", "no source", "no script", "null command"],
)
def test_bad_arguments_leave_nothing_behind(project: Project, sshd: Sshd, provisioner: str, message: str) -> None:
    project.write("a", "site/a")
    configure(project, sshd, provisioner)
    assert message in project.apply(expect=1).words
    assert files(sshd.home) == {}


@pytest.mark.parametrize(
    "flags",
    ["-t rsa -b 2048", "-t rsa -b 2048 -m PEM", "-t rsa -b 2048 -m PKCS8", "-t ecdsa -m PEM", "-t ecdsa -b 521"],
)
def test_kinds_of_private_key(project: Project, sshd: Sshd, flags: str) -> None:
    key = sshd.generate("kind", *flags.split())
    sshd.authorize("kind")
    configure(project, sshd, TOUCH, private_key=key.replace("\n", "\r\n"))
    project.apply()
    assert (sshd.home / "reached").exists()


def test_a_provisioner_overrides_the_key_with_a_password(either: Project, sshd: Sshd) -> None:
    provisioner = f"""
        provisioner "remote-exec" {{
          inline = ["true"]
          connection {{
            private_key = null
            password    = "{sshd.password}"
          }}
        }}"""
    configure(either, sshd, provisioner)
    assert sshd.password not in either.apply().output
    assert "Accepted password for deploy" in sshd.read("log")


@pytest.mark.parametrize("kind", ["ed25519", "rsa"])
def test_certificates_in_both_directions(either: Project, stopped_sshd: Sshd, kind: str) -> None:
    server = stopped_sshd
    key = server.generate("signed", "-t", kind)
    server.certify("host", LOOPBACK, "-h")
    server.settings.append(f"HostCertificate {server.folder}/host-cert.pub")
    certificate = server.certify("signed", server.user)
    configure(either, server, TOUCH, private_key=key, certificate=certificate, host_key=server.read("authority.pub"))
    with server.running():
        either.apply()
    assert (server.home / "reached").exists()


@pytest.mark.parametrize("name", ["host", "other_host"])
def test_any_of_the_hosts_keys_identifies_it(project: Project, sshd: Sshd, name: str) -> None:
    configure(project, sshd, TOUCH, host_key=sshd.read(f"{name}.pub"))
    project.apply()
    assert (sshd.home / "reached").exists()


@pytest.mark.parametrize(
    "certificate",
    [None, ["elsewhere", "-h"], [LOOPBACK, "-h", "-V", "-2d:-1d"]],
    ids=["another key", "another name", "expired"],
)
def test_an_unknown_host_gets_no_login(project: Project, stopped_sshd: Sshd, certificate: list[str] | None) -> None:
    server = stopped_sshd
    if certificate:
        server.certify("host", *certificate)
        server.settings.append(f"HostCertificate {server.folder}/host-cert.pub")
    configure(project, server, TOUCH, host_key=server.read("authority.pub"), timeout="3s")
    with server.running():
        assert "does not match host_key" in project.apply(expect=1).words
    assert "userauth-request" not in server.read("log")


def test_bad_credentials_are_explained(project: Project, sshd: Sshd) -> None:
    for overrides, message in [
        ({"private_key": None, "password": "wrong", "timeout": "3s"}, "the host refused the password"),
        ({"private_key": "keys/user.pem"}, "use file(path)"),
        ({"private_key": sshd.generate("locked", "-N", "passphrase")}, "has a passphrase"),
        ({"certificate": sshd.certify("host", sshd.user)}, "is for another private key"),
        ({"host_key": "nonsense"}, "host_key is not a public key"),
        ({"agent": True}, "SSH_AUTH_SOCK is not set"),
        ({"port": 70000}, "port must be a whole number"),
    ]:
        configure(project, sshd, TOUCH, **overrides)
        assert message in project.apply(expect=1).words


def test_the_agent_offers_the_named_identity_first_and_is_forwarded(either: Project, stopped_sshd: Sshd) -> None:
    server = stopped_sshd
    server.settings.append("MaxAuthTries 2")
    decoys = [f"decoy{number}" for number in range(3)]
    for name in decoys:
        server.generate(name)
    provisioner = 'provisioner "remote-exec" { inline = ["ssh-add -L > keys"] }'
    configure(either, server, provisioner, private_key=None, agent_identity=str(server.folder / "user"))
    with server.running(), server.agent(*decoys, "user") as socket:
        either.environment["SSH_AUTH_SOCK"] = socket
        either.apply()
    assert server.read("user.pub") in (server.home / "keys").read_text()


def test_through_a_bastion(either: Project, sshd: Sshd) -> None:
    with ssh.prepare("guard") as bastion, bastion.running():
        configure(
            either,
            sshd,
            upload("file", content="text") + TOUCH,
            bastion_host=LOOPBACK,
            bastion_port=bastion.port,
            bastion_user=bastion.user,
            bastion_private_key=bastion.generate("signed"),
            bastion_certificate=bastion.certify("signed", bastion.user),
            bastion_host_key=bastion.read("other_host.pub"),
        )
        either.apply()
        assert f"target {LOOPBACK} port {sshd.port}" in bastion.read("log")
        assert files(bastion.home) == {}
    assert files(sshd.home) == {"file": "text", "reached": ""}


def test_a_bastion_with_another_key_gets_no_login(project: Project, sshd: Sshd) -> None:
    configure(project, sshd, TOUCH, bastion_host=LOOPBACK, bastion_host_key=sshd.read("authority.pub"), timeout="3s")
    assert "does not match bastion_host_key" in project.apply(expect=1).words
    assert "userauth-request" not in sshd.read("log")


def test_a_bastion_takes_the_hosts_settings(either: Project, sshd: Sshd) -> None:
    configure(either, sshd, TOUCH, private_key=None, password=sshd.password, bastion_host=LOOPBACK)
    either.apply()
    assert sshd.read("log").count("Accepted password") == 2


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_through_a_proxy(either: Project, sshd: Sshd, scheme: str) -> None:
    with proxy.start() as gate:
        address = {"proxy_scheme": scheme, "proxy_host": LOOPBACK, "proxy_port": gate.port}
        configure(either, sshd, TOUCH, **address, proxy_user_name=proxy.USER, proxy_user_password=proxy.PASSWORD)
        either.apply()
    assert gate.tunnels == [sshd.port]
    assert (sshd.home / "reached").exists()


def test_waits_until_the_host_is_up(project: Project, stopped_sshd: Sshd) -> None:
    configure(project, stopped_sshd, TOUCH)
    with project.start("apply", "-auto-approve") as process:
        assert any("Trying again" in line for line in process.stdout)
        with stopped_sshd.running():
            assert process.wait(timeout=60) == 0
    assert (stopped_sshd.home / "reached").exists()


def test_an_interrupt_hangs_up_and_keeps_the_object(project: Project, sshd: Sshd) -> None:
    script = ["trap 'touch stopped; exit' HUP", "touch started", "for i in $(seq 900); do sleep 0.1; done"]
    configure(project, sshd, f'provisioner "remote-exec" {{ inline = {json.dumps(script)} }}')
    with project.start("apply", "-auto-approve") as process:
        wait_until((sshd.home / "started").exists, "the script to start")
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 1
    wait_until((sshd.home / "stopped").exists, "the script to stop")
    assert is_tainted(project)


def test_secrets_stay_out_of_output_and_errors(project: Project, sshd: Sshd) -> None:
    configure(project, sshd, 'provisioner "remote-exec" { inline = ["echo ${sensitive(6 * 7)}secret", "false"] }')
    assert "42secret" not in project.apply(expect=1).output
    configure(project, sshd, TOUCH, secret="user", user="secret-user", timeout="2s")
    assert "secret-user" not in project.apply(expect=1).output
