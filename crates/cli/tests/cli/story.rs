//! Short ways to write configurations for the test provider, and to follow what plans and applies do to its objects.

use oxisol_test_provider::Protocol;
use serde_json::Value;

use crate::harness::{Project, wait_until};

pub(crate) const PROTOCOLS: [Protocol; 2] = [Protocol::V5, Protocol::V6];

/// Expands a shorthand. `object a {` opens `resource "test_object" "a"` with `name = "a"`, `named a {` opens it without
/// a name, `@a` is its address, and any block may be on one line with `; ` between its items.
pub(crate) fn hcl(short: &str) -> String {
    let lines = short.lines().map(|line| match line.trim().splitn(4, ' ').collect::<Vec<_>>()[..] {
        ["object", name, "{}"] => format!("resource \"test_object\" \"{name}\" {{ name = \"{name}\" }}"),
        ["object", name, "{", rest] => format!("resource \"test_object\" \"{name}\" {{ name = \"{name}\"; {rest}"),
        ["named", name, "{", rest] => format!("resource \"test_object\" \"{name}\" {{ {rest}"),
        _ => line.trim().to_owned(),
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    text.replace('@', "test_object.").replace("{ ", "{\n").replace(" }", "\n}").replace("; ", "\n")
}

impl Project {
    /// With the test provider, and a configuration in the shorthand of [`hcl`].
    pub(crate) fn of(short: &str) -> Self {
        Self::speaking(Protocol::V6, short)
    }

    pub(crate) fn speaking(protocol: Protocol, short: &str) -> Self {
        Self::with_protocol(&hcl(short), protocol)
    }

    #[track_caller]
    pub(crate) fn applied(short: &str) -> Self {
        let project = Self::of(short);
        project.apply();
        project
    }

    pub(crate) fn edit(&self, short: &str) -> &Self {
        self.write("main.tf", &hcl(short));
        self
    }

    /// Writes the module `./m` and the root module.
    pub(crate) fn edit_with_module(&self, root: &str, module: &str) -> &Self {
        self.write("m/main.tf", &hcl(module));
        self.edit(root).succeed("init");
        self
    }

    /// The plan's changes must be these, such as `replace a, delete b[1]`.
    #[track_caller]
    pub(crate) fn plans(&self, flags: &str, expected: &str) -> &Self {
        let messages = self.succeed(&format!("plan -json {}", flags.replace('@', "test_object."))).messages();
        let changes = messages.iter().filter(|it| it["type"] == "planned_change").map(|it| &it["change"]);
        let text = |value: &Value| value.as_str().unwrap().replace("test_object.", "");
        let found: Vec<_> =
            changes.map(|it| format!("{} {}", text(&it["action"]), text(&it["resource"]["addr"]))).collect();
        assert_eq!(found.join(", "), expected);
        self
    }

    /// The apply must succeed, and make the provider do this, such as `delete a, create a`.
    #[track_caller]
    pub(crate) fn does(&self, flags: &str, expected: &str) -> &Self {
        self.applies(flags, 0, expected)
    }

    /// The same for an apply that fails, with faults that last only for it.
    #[track_caller]
    pub(crate) fn fails_after(&self, faults: &str, expected: &str) -> &Self {
        self.provider().set_faults(faults);
        self.applies("", 1, expected).provider().set_faults("");
        self
    }

    #[track_caller]
    fn applies(&self, flags: &str, status: i32, expected: &str) -> &Self {
        let earlier = self.provider().changes().len();
        self.run(&format!("apply -auto-approve -parallelism=1 {}", flags.replace('@', "test_object."))).exits(status);
        assert_eq!(self.provider().changes()[earlier..].join(", "), expected);
        self
    }

    /// Saves a plan as `saved`, and gives it as `show -json` does.
    #[track_caller]
    pub(crate) fn saves(&self, flags: &str) -> Value {
        self.succeed(&format!("plan -out=saved {}", flags.replace('@', "test_object.")));
        self.succeed("show -json saved").json()
    }

    /// Kills an apply once the provider has begun `operation` on `name`, which leaves the results in the journal.
    pub(crate) fn crashes_in(&self, flags: &str, operation: &str, name: &str) -> &Self {
        self.provider().set_faults(&format!("{name} {operation} hang"));
        let earlier = self.provider().log().len();
        let mut apply = self.start(&format!("apply -auto-approve {flags}"));
        wait_until(|| self.provider().log()[earlier..].contains(&format!("begin {operation} {name}")));
        apply.kill().unwrap();
        apply.wait().unwrap();
        self.provider().set_faults("");
        self
    }

    #[track_caller]
    pub(crate) fn is_settled(&self) -> &Self {
        self.succeed("plan -detailed-exitcode");
        self
    }

    /// The first stored object of the resource with this name.
    #[track_caller]
    pub(crate) fn stored(&self, name: &str) -> Value {
        let state = self.state();
        state["resources"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["instances"][0].clone()
    }

    #[track_caller]
    pub(crate) fn replace_in(&self, name: &str, old: &str, new: &str) -> &Self {
        let text = self.read(name);
        assert!(text.contains(old), "{name} has no {old:?}:\n{text}");
        self.write(name, &text.replace(old, new));
        self
    }

    /// The provider's finished operations that have one of these verbs.
    pub(crate) fn calls(&self, verbs: &[&str]) -> String {
        let log = self.provider().log();
        let ended = log.iter().filter_map(|line| line.strip_prefix("end "));
        ended.filter(|line| verbs.iter().any(|verb| line.starts_with(verb))).collect::<Vec<_>>().join(", ")
    }
}
