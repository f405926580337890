//! What differs between the shells of Unix and Windows hosts.

use crate::Error;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Unix,
    Windows,
}

impl Platform {
    pub fn default_script_path(self) -> &'static str {
        match self {
            Self::Unix => "/tmp/terraform_%RAND%.sh",
            Self::Windows => "C:/windows/temp/terraform_%RAND%.cmd",
        }
    }

    /// The path as one word of a command, which is not taken for an option, nor looked up in `PATH`.
    pub(crate) fn word(self, path: &str) -> Result<String, Error> {
        let refusal =
            || Error::new("The remote path has a character that the host's shell would not take as text.", path);
        match self {
            Self::Unix => {
                let path = if path.starts_with('/') { path.to_owned() } else { format!("./{path}") };
                Ok(shlex::try_quote(&path).map_err(|_| refusal())?.into_owned())
            }
            // The shell may be cmd.exe or PowerShell, and no way to escape these suits both.
            Self::Windows if path.contains(|it: char| it.is_control() || "\"“”„%$`".contains(it)) => {
                Err(refusal())
            }
            Self::Windows => {
                let path = if path.starts_with('-') { format!("./{path}") } else { path.to_owned() };
                if path.chars().all(|it| it.is_alphanumeric() || "/\\:._-".contains(it)) {
                    return Ok(path);
                }
                // Backslashes would escape the closing quote, unless they are doubled.
                let backslashes = &path[path.trim_end_matches('\\').len()..];
                Ok(format!("\"{path}{backslashes}\""))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Platform::{Unix, Windows};

    #[test]
    fn paths_stay_text() {
        for (platform, path, word) in [
            (Unix, "/tmp/a.sh", Some("/tmp/a.sh")),
            (Unix, "-rf", Some("./-rf")),
            (Unix, "/a b/$(id);c", Some("'/a b/$(id);c'")),
            (Unix, "a\0b", None),
            (Windows, r"C:\temp/a.cmd", Some(r"C:\temp/a.cmd")),
            (Windows, r"C:\R & D\", Some(r#""C:\R & D\\""#)),
            (Windows, "%TEMP%/a", None),
            (Windows, "a\" & b", None),
        ] {
            assert_eq!(platform.word(path).ok().as_deref(), word, "{path}");
        }
    }
}
