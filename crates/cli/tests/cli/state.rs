use crate::harness::Project;

const ALL: &str = r#"terraform_data.many[0] terraform_data.many[1] terraform_data.one module.m["k"].terraform_data.x"#;

fn applied() -> Project {
    let project = Project::new(
        r#"resource "terraform_data" "many" { count = 2 }
        resource "terraform_data" "one" { input = terraform_data.many[0].id }
        module "m" {
          source   = "./m"
          for_each = toset(["k"])
        }"#,
    );
    project.write("m/main.tf", "resource \"terraform_data\" \"x\" {}");
    project.apply();
    project
}

#[test]
fn list_selects_by_address_and_by_id() {
    let project = applied();
    assert_eq!(project.addresses(), ALL);
    project
        .succeed("state list module.m 'terraform_data.many[1]'")
        .prints("module.m[\"k\"].terraform_data.x\nterraform_data.many[1]\n");
    let id = project.state()["resources"][1]["instances"][0]["attributes"]["id"].to_string();
    project.succeed(&format!("state list -id={id}")).prints("terraform_data.one\n");
    project.fail("state list terraform_data.many[2]", "'terraform_data.many[0]'");
}

#[test]
fn mv_moves_resources_instances_and_modules() {
    let project = applied();
    project.succeed("state mv -dry-run terraform_data.many terraform_data.other");
    assert_eq!(project.addresses(), ALL);
    for addresses in [
        "terraform_data.many terraform_data.all",
        "terraform_data.all[0] terraform_data.bare",
        "terraform_data.one terraform_data.all[5]",
        "'module.m[\"k\"]' module.a.module.b",
    ] {
        project.succeed(&format!("state mv {addresses}"));
    }
    let moved = "terraform_data.all[1] terraform_data.all[5] terraform_data.bare module.a.module.b.terraform_data.x";
    assert_eq!(project.addresses(), moved);
    project.succeed("state pull").omits("terraform_data.many");
}

#[test]
fn moving_one_instance_of_a_module_keeps_the_dependencies_on_it() {
    let project = applied();
    project.write("user.tf", "resource \"terraform_data\" \"user\" { depends_on = [module.m] }");
    project.apply();
    project.succeed(r#"state mv 'module.m["k"]' 'module.m["j"]'"#);
    project.succeed("state pull").says("\"module.m.terraform_data.x\"");
}

#[test]
fn a_refused_move_changes_nothing() {
    let project = applied();
    for (addresses, error) in [
        ("terraform_data.many[0] terraform_data.one", "in use"),
        ("terraform_data.many terraform_data.one", "in use"),
        ("terraform_data.one terraform_data.one", "already there"),
        ("terraform_data.many terraform_data.new[0]", "keyed instances"),
        ("terraform_data.one other_type.one", "types differ"),
        ("terraform_data.one module.new", "only one of them is a module"),
        ("terraform_data.absent terraform_data.new", "The state holds no"),
        ("module.m module.new", "The state holds no"),
    ] {
        project.fail(&format!("state mv {addresses}"), error);
    }
    assert_eq!(project.addresses(), ALL);
}

#[test]
fn mv_splits_a_state_and_survives_two_names_for_one_file() {
    let project = applied();
    project.succeed("state mv -state-out=other terraform_data.one terraform_data.one");
    project.succeed("state list -state=other").prints("terraform_data.one\n");
    project.succeed("state list").omits("terraform_data.one");
    project.succeed("state mv -state=other -state-out=./other terraform_data.one terraform_data.two");
    project.succeed("state list -state=other").prints("terraform_data.two\n");
}

#[test]
fn rm_forgets_and_keeps_a_backup() {
    let project = applied();
    project.succeed("state rm -dry-run module.m").says("Would remove");
    project.fail("state rm terraform_data.absent", "The state holds no");
    project.succeed("state rm -backup=before module.m terraform_data.many").says("3 resource instance(s)");
    assert_eq!(project.addresses(), "terraform_data.one");
    project.succeed("state list -state=before").says("module.m");
}

#[test]
fn push_takes_only_a_later_state_unless_forced() {
    let project = applied();
    project.write("old", &project.succeed("state pull").stdout);
    project.succeed("state rm module.m");
    project.fail("state push old", "Failed to write state");
    project.run("state push -force main.tf").exits(1);
    project.run_with_input("state push -force -", &project.read("old")).exits(0);
    assert_eq!(project.addresses(), ALL);
    Project::empty().succeed("state pull").prints("");
}

#[test]
fn replace_provider_asks_and_can_switch_registries() {
    let project = Project::with_provider("resource \"test_object\" \"a\" { name = \"a\" }");
    project.apply();
    assert_eq!(project.succeed("state identities -json").json()["test_object.a"]["id"], "a-1");
    let line = "state replace-provider hashicorp/test registry.opentofu.org/hashicorp/test";
    project.fail(line, "Not approved");
    project.run_with_input(line, "yes\n").exits(0);
    assert_eq!(project.state()["resources"][0]["provider"], "provider[\"registry.opentofu.org/hashicorp/test\"]");
}

#[test]
fn taint_plans_a_replacement_and_untaint_calls_it_off() {
    let project = applied();
    project.fail("taint terraform_data.many", "The state holds no");
    project.succeed("taint -allow-missing terraform_data.absent").complains("Warning");
    project.fail("untaint terraform_data.one", "Resource instance is not tainted");
    project.succeed("taint terraform_data.one");
    project.succeed("plan").says("1 to add, 0 to change, 1 to destroy");
    project.succeed("untaint terraform_data.one");
    project.succeed("plan -detailed-exitcode");
}

#[test]
fn a_local_lock_cannot_be_forced() {
    applied().run("force-unlock -force some-id").exits(1).omits("is unlocked");
}

#[test]
fn a_module_address_covers_every_depth_under_it_and_no_neighbour() {
    let project = Project::new(
        r#"module "a" {
          source = "./outer"
          count  = 2
        }
        module "ab" { source = "./outer" }"#,
    );
    project.write("outer/main.tf", "module \"in\" { source = \"../inner\" }\nresource \"terraform_data\" \"x\" {}");
    project.write("inner/main.tf", "resource \"terraform_data\" \"y\" {}");
    project.apply();
    let all = project.succeed("state list").stdout;
    for (address, prefix) in [
        ("module.a", "module.a["),
        ("module.a[1]", "module.a[1]"),
        ("module.a[0].module.in", "module.a[0].module"),
        ("module.ab", "module.ab"),
    ] {
        let expected: String = all.split_inclusive('\n').filter(|line| line.starts_with(prefix)).collect();
        project.succeed(&format!("state list '{address}'")).prints(&expected);
    }
    project.fail("state list module.a.module.in", "The state holds no");
}

#[test]
fn thousands_of_addresses_are_listed_and_removed() {
    const COUNT: usize = 2500;
    let project = Project::new(&format!(
        r#"resource "terraform_data" "many" {{ count = {COUNT} }}
        module "m" {{
          source = "./m"
          count  = {COUNT}
        }}"#
    ));
    project.write("m/main.tf", "resource \"terraform_data\" \"x\" {}");
    project.apply();
    let all = project.succeed("state list").stdout;
    let instances: String = (0..COUNT).map(|index| format!(" terraform_data.many[{index}]")).collect();
    let modules: String = (0..COUNT).map(|index| format!(" module.m[{index}]")).collect();
    project.succeed(&format!("state list{instances}{modules}")).prints(&all);
    project.succeed(&format!("state rm{instances}")).says("removed 2500 resource");

    // Advice searches the whole state, so only the first few of many wrong addresses get it.
    let refused = project.fail(&format!("state rm -consolidate-errors=false{instances}"), "many[2499]");
    assert_eq!(refused.stderr.matches("shows what it holds").count(), 10);
    project.succeed(&format!("state rm{modules}"));
    assert_eq!(project.addresses(), "");
}
