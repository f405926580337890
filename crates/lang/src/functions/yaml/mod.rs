//! YAML 1.1, read and written as Terraform does.

mod decode;
mod encode;
mod events;
mod scalar;

pub(super) use decode::decode;
pub(super) use encode::encode;

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}
