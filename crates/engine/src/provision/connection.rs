//! The `connection` block: its arguments, and the values that cannot work.

use std::sync::LazyLock;

use oxisol_model::{BlockSchema, Member};
use oxisol_value::{Type, Value};

use super::text;

const STRING_ARGUMENTS: [&str; 20] = [
    "type",
    "user",
    "timeout",
    "script_path",
    "target_platform",
    "password",
    "private_key",
    "certificate",
    "host_key",
    "agent_identity",
    "bastion_host",
    "bastion_user",
    "bastion_password",
    "bastion_private_key",
    "bastion_certificate",
    "bastion_host_key",
    "proxy_scheme",
    "proxy_host",
    "proxy_user_name",
    "proxy_user_password",
];

pub(super) static SCHEMA: LazyLock<BlockSchema> = LazyLock::new(|| {
    let optional = |name: &str, ty: Type| Member::attribute(name, ty).optional();
    let mut members = vec![Member::attribute("host", Type::String).required(), optional("agent", Type::Bool)];
    members.extend(STRING_ARGUMENTS.map(|name| optional(name, Type::String)));
    members.extend(["port", "bastion_port", "proxy_port"].map(|name| optional(name, Type::Number)));
    // These are for WinRM. They are accepted so that objects which were provisioned over it still plan.
    members.extend(["https", "insecure", "use_ntlm"].map(|name| optional(name, Type::Bool)));
    members.push(optional("cacert", Type::String));
    BlockSchema::new(members)
});

/// Why a provisioner cannot connect with this block, as far as its values are known.
pub(super) fn problem(connection: Option<&Value>) -> Option<&'static str> {
    let Some(connection) = connection.map(Value::unmarked_deep) else {
        return Some("It needs a connection block, either inside it or in its resource.");
    };
    let is_outside = |name: &str, allowed: &[&str]| text(&connection, name).is_some_and(|it| !allowed.contains(&it));
    if text(&connection, "type") == Some("winrm") {
        Some("Oxisol does not support WinRM. Use the host's SSH server: type = \"ssh\", target_platform = \"windows\".")
    } else if is_outside("type", &["ssh"]) {
        Some("The connection's type must be \"ssh\".")
    } else if is_outside("target_platform", &["unix", "windows"]) {
        Some("The connection's target_platform must be \"unix\" or \"windows\".")
    } else if text(&connection, "proxy_host").is_some()
        && is_outside("proxy_scheme", &["http", "https", "socks5", "socks5h"])
    {
        Some("The connection's proxy_scheme must be \"http\", \"https\" or \"socks5\".")
    } else {
        None
    }
}
