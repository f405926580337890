//! Random instances that refer to each other by key, in two repeated blocks and a repeated module.

use std::fmt::Write;

use fastrand::Rng;
use itertools::Itertools;
use oxisol_config::Snapshot;
use oxisol_model::State;

use crate::histories::Design;

const HOMES: [&str; 3] = ["fake_thing.x", "fake_thing.y", "module.m"];

#[derive(Clone, Default)]
pub(crate) struct Forest {
    /// Each needs only earlier ones.
    members: Vec<Member>,
    creates_first: bool,
    is_through_local: bool,
    last_name: usize,
}

#[derive(Clone, Default)]
struct Member {
    name: String,
    home: usize,
    /// With whether a new id replaces the member.
    parents: Vec<(String, bool)>,
    size: u32,
    generation: u32,
}

impl Forest {
    fn add(&mut self, random: &mut Rng) {
        self.last_name += 1;
        let position = random.usize(..=self.members.len());
        let member =
            Member { name: format!("k{}", self.last_name), home: random.usize(..HOMES.len()), ..Member::default() };
        self.members.insert(position, member);
        for other in (0..self.members.len()).filter(|other| *other != position) {
            if random.u8(..3) == 0 {
                self.connect(position.max(other), position.min(other), random);
            }
        }
    }

    fn connect(&mut self, child: usize, parent: usize, random: &mut Rng) {
        let name = self.members[parent].name.clone();
        self.members[child].parents.push((name, random.bool()));
    }

    /// Whether it was a parent.
    fn disconnect(&mut self, child: usize, parent: usize) -> bool {
        let name = self.members[parent].name.clone();
        self.members[child].parents.extract_if(.., |(parent, _)| *parent == name).count() > 0
    }

    /// The arguments that give the ids of a member's parents.
    fn arguments(&self) -> String {
        let id = match self.is_through_local {
            true => "local.ids[key]",
            false => "try(fake_thing.x[key].id, fake_thing.y[key].id, module.m[key].id)",
        };
        format!(
            "  name = each.key\n  size = each.value.size\n  generation = each.value.generation\n  \
             links = [for key in each.value.links : {id}]\n  anchors = [for key in each.value.anchors : {id}]\n"
        )
    }

    fn keys(&self, home: usize) -> String {
        let entry = |Member { name, parents, size, generation, .. }: &Member| {
            let of = |kind| parents.iter().filter(|it| it.1 == kind).map(|it| format!("{:?}", it.0)).join(", ");
            format!(
                "    {name} = {{ size = {size}, generation = {generation}, links = [{}], anchors = [{}] }}\n",
                of(false),
                of(true)
            )
        };
        format!("  for_each = {{\n{}  }}\n", self.members.iter().filter(|it| it.home == home).map(entry).join(""))
    }
}

impl Design for Forest {
    fn new(random: &mut Rng) -> Self {
        let mut forest =
            Self { creates_first: random.u8(..3) == 0, is_through_local: random.bool(), ..Self::default() };
        for _ in 0..random.usize(3..8) {
            forest.add(random);
        }
        forest
    }

    fn edit(&mut self, random: &mut Rng) {
        if self.members.is_empty() {
            return self.add(random);
        }
        let at = random.usize(..self.members.len());
        match random.u8(..20) {
            0 | 1 => self.add(random),
            2..5 => {
                for later in at..self.members.len() {
                    self.disconnect(later, at);
                }
                self.members.remove(at);
            }
            5..8 if at > 0 => {
                self.disconnect(at, at - 1);
                self.members.swap(at - 1, at);
                self.connect(at, at - 1, random);
            }
            8..11 if at > 0 => {
                let earlier = random.usize(..at);
                if !self.disconnect(at, earlier) {
                    self.connect(at, earlier, random);
                }
            }
            11 | 12 => self.members[at].size += 1,
            13 => self.creates_first ^= true,
            14 => self.members.clear(),
            _ => self.members[at].generation += 1,
        }
    }

    fn needs(&self, child: &str, ancestor: &str) -> bool {
        let mut parents = self.members.iter().filter(|it| it.name == child).flat_map(|it| &it.parents);
        parents.any(|(parent, _)| parent == ancestor || self.needs(parent, ancestor))
    }

    fn targets(&mut self, _: &State, random: &mut Rng) -> Vec<String> {
        match random.choice(&self.members) {
            Some(member) if random.u8(..4) == 0 => vec![format!("{}[{:?}]", HOMES[member.home], member.name)],
            _ => Vec::new(),
        }
    }

    /// With no member, the blocks are gone too.
    fn files(&self) -> Snapshot {
        let mut files = Snapshot::default();
        let mut root = String::new();
        if !self.members.is_empty() {
            let arguments = self.arguments();
            let lifecycle = format!("  lifecycle {{ create_before_destroy = {} }}\n", self.creates_first);
            for (home, name) in ["x", "y"].into_iter().enumerate() {
                writeln!(root, "resource \"fake_thing\" \"{name}\" {{\n{}{arguments}{lifecycle}}}", self.keys(home))
                    .unwrap();
            }
            writeln!(root, "module \"m\" {{\n  source = \"./m\"\n{}{arguments}}}", self.keys(2)).unwrap();
            writeln!(root, "locals {{ ids = {{ for key, it in merge({}) : key => it.id }} }}", HOMES.join(", "))
                .unwrap();
            let names = ["name", "size", "generation", "links", "anchors"];
            let module = format!(
                "{}resource \"fake_thing\" \"this\" {{\n{}{lifecycle}}}\noutput \"id\" {{ value = fake_thing.this.id }}\n",
                names.map(|name| format!("variable \"{name}\" {{}}\n")).concat(),
                names.map(|name| format!("  {name} = var.{name}\n")).concat(),
            );
            files.insert("m/main.tf", module);
        }
        files.insert("main.tf", root);
        files
    }
}
