//! Random configurations, and random edits to them.

use std::fmt::Write;

use fastrand::Rng;
use itertools::Itertools;
use oxisol_config::Snapshot;
use oxisol_model::State;

use crate::histories::Design;

#[derive(Clone, Default)]
pub(crate) struct Blueprint {
    /// Each needs only earlier ones.
    things: Vec<Thing>,
    may_have_moved: bool,
    moves: String,
    last_label: usize,
}

#[derive(Clone, Default)]
struct Thing {
    /// The `name` of its objects, which stays when it moves.
    name: String,
    needs: Vec<(String, Need)>,
    label: String,
    place: Place,
    repetition: Repetition,
    size: u32,
    generation: u32,
    creates_first: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Link,
    /// A new id replaces the dependent.
    Anchor,
    DependsOn,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Root,
    Module,
    CountedModule(usize),
}

#[derive(Clone, Copy, Default)]
enum Repetition {
    #[default]
    Single,
    Count(usize),
    /// Each bit stands for a key.
    ForEach(u8),
}

impl Blueprint {
    fn new_label(&mut self) -> String {
        self.last_label += 1;
        format!("t{}", self.last_label)
    }

    fn add(&mut self, random: &mut Rng) {
        let name = self.new_label();
        let position = random.usize(..=self.things.len());
        let place = [Place::Module, Place::CountedModule(2)].get(random.usize(..6)).copied().unwrap_or_default();
        let repetition = repetition(random);
        let creates_first = random.u8(..4) == 0;
        self.things.insert(
            position,
            Thing { label: name.clone(), name, place, repetition, creates_first, ..Thing::default() },
        );
        for other in 0..self.things.len() {
            if other != position && random.bool() {
                self.connect(position.max(other), position.min(other), random);
            }
        }
    }

    fn connect(&mut self, dependent: usize, dependency: usize, random: &mut Rng) {
        let need = [Need::Link, Need::Anchor, Need::DependsOn][random.usize(..3)];
        let name = self.things[dependency].name.clone();
        self.things[dependent].needs.push((name, need));
    }

    /// Whether there was such a need.
    fn disconnect(&mut self, dependent: usize, dependency: usize) -> bool {
        let name = self.things[dependency].name.clone();
        self.things[dependent].needs.extract_if(.., |(needed, _)| *needed == name).count() > 0
    }
}

impl Design for Blueprint {
    fn new(random: &mut Rng) -> Self {
        let mut blueprint = Self::default();
        for _ in 0..random.usize(2..6) {
            blueprint.add(random);
        }
        blueprint
    }

    fn edit(&mut self, random: &mut Rng) {
        if self.things.is_empty() {
            return self.add(random);
        }
        let at = random.usize(..self.things.len());
        let kind = random.u8(..11);
        self.may_have_moved |= matches!(kind, 7 | 8);
        match kind {
            0 => self.add(random),
            1 => {
                for later in at..self.things.len() {
                    self.disconnect(later, at);
                }
                self.things.remove(at);
            }
            2 | 3 if at > 0 => {
                self.disconnect(at, at - 1);
                self.things.swap(at - 1, at);
                self.connect(at, at - 1, random);
            }
            4 if at > 0 => {
                let earlier = random.usize(..at);
                if !self.disconnect(at, earlier) {
                    self.connect(at, earlier, random);
                }
            }
            5 => self.things[at].size += 1,
            6 => self.things[at].creates_first ^= true,
            7 => match &mut self.things[at].place {
                Place::CountedModule(count) => *count = random.usize(..3),
                _ => self.things[at].repetition = repetition(random),
            },
            8 => {
                let label = self.new_label();
                let thing = &mut self.things[at];
                let from = (thing.block(), thing.address());
                thing.label = label;
                let (from, to) = match thing.place {
                    Place::CountedModule(_) => (from.0, thing.block()),
                    _ => {
                        thing.place = if random.bool() { Place::Root } else { Place::Module };
                        (from.1, thing.address())
                    }
                };
                writeln!(self.moves, "moved {{\n  from = {from}\n  to = {to}\n}}").unwrap();
            }
            _ => self.things[at].generation += 1,
        }
    }

    fn targets(&mut self, state: &State, random: &mut Rng) -> Vec<String> {
        // A partial plan must cover both ends of every move.
        if std::mem::take(&mut self.may_have_moved) || random.u8(..4) != 0 {
            return Vec::new();
        }
        let mut targets = Vec::from_iter(random.choice(&self.things).map(Thing::block));
        for address in state.resources.keys() {
            if random.bool() {
                targets.push(address.to_string());
            }
        }
        targets
    }

    fn needs(&self, dependent: &str, dependency: &str) -> bool {
        let mut needs = self.things.iter().filter(|thing| thing.name == dependent).flat_map(|thing| &thing.needs);
        needs.any(|(name, _)| name == dependency || self.needs(name, dependency))
    }

    fn files(&self) -> Snapshot {
        let mut files = Snapshot::default();
        let mut root = String::new();
        for thing in &self.things {
            let Thing { name, label, .. } = thing;
            let needed = |kind| {
                let things = self.things.iter();
                things.filter(move |other| thing.needs.contains(&(other.name.clone(), kind)))
            };
            let inputs = format!(
                "  links = flatten([{}])\n  anchors = flatten([{}])\n  depends_on = [{}]\n",
                needed(Need::Link).map(|other| format!("local.{}", other.name)).join(", "),
                needed(Need::Anchor).map(Thing::ids).join(", "),
                needed(Need::DependsOn).map(Thing::block).join(", "),
            );
            writeln!(root, "locals {{ {name} = {} }}", thing.ids()).unwrap();
            if thing.place == Place::Root {
                root += &thing.resource(label, &inputs);
                continue;
            }
            let count =
                if let Place::CountedModule(n) = thing.place { format!("  count = {n}\n") } else { String::new() };
            writeln!(root, "module \"{label}\" {{\n  source = \"./{name}\"\n{count}{inputs}}}").unwrap();
            let module = format!(
                "variable \"links\" {{}}\nvariable \"anchors\" {{}}\noutput \"ids\" {{ value = {} }}\n{}",
                thing.ids_of("fake_thing.this"),
                thing.resource("this", "  links = var.links\n  anchors = var.anchors\n"),
            );
            files.insert(&format!("{name}/main.tf"), module);
        }
        files.insert("main.tf", root + &self.moves);
        files
    }
}

fn repetition(random: &mut Rng) -> Repetition {
    match random.u8(..4) {
        0 => Repetition::Count(random.usize(..3)),
        1 => Repetition::ForEach(random.u8(..4)),
        _ => Repetition::Single,
    }
}

impl Thing {
    /// Its block in the root module.
    fn block(&self) -> String {
        format!("{}.{}", if self.place == Place::Root { "fake_thing" } else { "module" }, self.label)
    }

    fn address(&self) -> String {
        if self.place == Place::Root { self.block() } else { format!("{}.fake_thing.this", self.block()) }
    }

    fn ids(&self) -> String {
        match self.place {
            Place::Root => self.ids_of(&self.block()),
            Place::Module => format!("{}.ids", self.block()),
            Place::CountedModule(_) => format!("{}[*].ids", self.block()),
        }
    }

    fn ids_of(&self, resource: &str) -> String {
        match self.repetition {
            Repetition::Single => format!("[{resource}.id]"),
            _ => format!("[for it in {resource} : it.id]"),
        }
    }

    fn resource(&self, label: &str, inputs: &str) -> String {
        let Self { name, size, generation, creates_first, .. } = self;
        let repetition = match self.repetition {
            Repetition::Single => String::new(),
            Repetition::Count(count) => format!("  count = {count}\n"),
            Repetition::ForEach(bits) => {
                let keys = (0..2).filter(|key| bits & (1 << key) != 0).map(|key| format!("k{key} = 0"));
                format!("  for_each = {{ {} }}\n", keys.format(", "))
            }
        };
        let lifecycle = if *creates_first { "  lifecycle { create_before_destroy = true }\n" } else { "" };
        format!(
            "resource \"fake_thing\" \"{label}\" {{\n{repetition}  name = \"{name}\"\n  size = {size}\n  \
             generation = {generation}\n{inputs}{lifecycle}}}\n"
        )
    }
}
