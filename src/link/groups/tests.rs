use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

/// llc's defaults for AArch64, but for the mode.
fn rules(mode: Mode) -> Rules {
    Rules { mode, max_offset: 4095, min_size: 0, takes_constants: false, takes_externals: true }
}

/// The little of LLVM IR that the cases use.
struct Module {
    names: Vec<String>,
    globals: Vec<Global>,
}

impl Module {
    fn case(name: &str) -> Module {
        let path = format!("{}/testdata/layout/gm-{name}.ll", env!("CARGO_MANIFEST_DIR"));
        Module::parse(&std::fs::read_to_string(path).unwrap())
    }

    fn parse(text: &str) -> Module {
        let mut module = Module { names: Vec::new(), globals: Vec::new() };
        let mut function = 0;
        for line in text.lines() {
            let words: Vec<_> =
                line.split([' ', ',', '[']).filter(|word| !word.is_empty()).collect();
            match words[..] {
                ["define", ..] => function += 1,
                ["load", .., name] => {
                    let id = module.names.iter().position(|known| *known == name[1..]).unwrap();
                    module.globals[id].uses.insert(0, Use { function, weight: 1 });
                }
                [name, "=", ref rest @ ..] if name.starts_with('@') => {
                    module.names.push(name[1..].to_owned());
                    module.globals.push(parse_global(rest));
                }
                _ => {}
            }
        }
        module
    }

    /// Each like `a@0 b@4`.
    fn groups(&self, rules: Rules) -> Vec<String> {
        let member = |member: &Member| format!("{}@{}", self.names[member.global], member.offset);
        let text = |group: &Group| group.iter().map(member).collect::<Vec<_>>().join(" ");
        group(&self.globals, &rules).iter().map(text).collect()
    }
}

fn parse_global(words: &[&str]) -> Global {
    let has = |word| words.contains(&word);
    let after = |found: fn(&&str) -> bool| words.iter().position(found).map(|at| &words[at + 1..]);
    let definition = after(|word| matches!(*word, "global" | "constant")).unwrap();
    let (size, align) = match definition[0].strip_prefix('i') {
        Some(bits) => (bits.parse::<u64>().unwrap() / 8, (bits.parse::<u64>().unwrap() / 8).max(4)),
        None => (definition[0].parse().unwrap(), 1),
    };
    let is_zero = has("zeroinitializer") || definition[1] == "0";
    let section = if has("constant") {
        3
    } else if has("section") {
        1
    } else {
        2 * usize::from(is_zero)
    };
    Global {
        size,
        align: after(|word| *word == "align").map_or(align, |rest| rest[0].parse().unwrap()),
        section: (!has("thread_local")).then_some(section),
        is_constant: has("constant"),
        is_external: !has("internal"),
        uses: Vec::new(),
    }
}

#[test]
fn the_later_of_two_equally_profitable_sets_wins() {
    assert_eq!(Module::case("tie").groups(rules(Mode::Greedy)), ["b@0 c@4"]);
    assert_eq!(Module::case("tie-uselist").groups(rules(Mode::Greedy)), ["a@0 c@4"]);
}

#[test]
fn uses_count_and_not_functions() {
    assert_eq!(Module::case("repeat").groups(rules(Mode::Greedy)), ["a@0 b@4"]);
    assert_eq!(Module::case("residue").groups(rules(Mode::Greedy)), [""; 0]);
}

#[test]
fn modes() {
    for name in ["tie", "tie-uselist", "repeat"] {
        assert_eq!(Module::case(name).groups(rules(Mode::IgnoreSingleUse)), ["a@0 b@4 c@8"]);
    }
    assert_eq!(Module::case("residue").groups(rules(Mode::IgnoreSingleUse)), ["a@0 b@4"]);
    let groups = |mode| Module::case("modes").groups(rules(mode));
    assert_eq!(groups(Mode::Greedy), ["b@0 d@4", "a@0 c@4"]);
    assert_eq!(groups(Mode::IgnoreSingleUse), ["a@0 b@4 c@8 d@12"]);
    assert_eq!(groups(Mode::MergeAll), ["a@0 b@4 c@8 d@12 e@16 u@20"]);
}

#[test]
fn candidates_and_sections() {
    let (module, usual) = (Module::case("kinds"), rules(Mode::IgnoreSingleUse));
    let (data, named, zeroed) = ("d1@0 d2@4 d4@8 e1@12 d8@16", "s1@0 s2@4", "z1@0 z2@4");
    assert_eq!(module.groups(usual), [data, named, zeroed]);
    assert_eq!(
        module.groups(Rules { takes_constants: true, ..usual }),
        [data, named, zeroed, "k1@0 k2@4"]
    );
    assert_eq!(module.groups(Rules { takes_externals: false, ..usual })[0], "d1@0 d2@4 d4@8 d8@16");
    assert_eq!(module.groups(Rules { min_size: 4, ..usual })[0], "d4@0 e1@4 d8@8");
    assert_eq!(
        module.groups(Rules { max_offset: 8, ..usual }),
        ["d1@0 d2@4", "d4@0 e1@4", named, zeroed]
    );
}

#[test]
fn weights_decide_between_sets() {
    let mut module = Module::case("tie");
    let first_function =
        module.globals.iter_mut().flat_map(|g| &mut g.uses).filter(|u| u.function == 1);
    first_function.for_each(|used| used.weight = u64::MAX);
    assert_eq!(module.groups(rules(Mode::Greedy)), ["a@0 b@4"]);
}

/// Few sizes and few globals, so that ties and shared sets are common.
fn modules() -> impl Strategy<Value = String> {
    let size = prop::sample::select(&[1_u64, 4, 4, 4, 8, 24]);
    let global = (size, prop::sample::select(&[1, 4, 8]), prop::bool::weighted(0.15));
    let function = prop::collection::vec(any::<prop::sample::Index>(), 1..6);
    (prop::collection::vec(global, 2..10), prop::collection::vec(function, 1..8)).prop_map(
        |(globals, functions)| {
            let mut text = String::new();
            for (id, (size, align, is_zero)) in globals.iter().enumerate() {
                let value = if *is_zero {
                    "zeroinitializer".into()
                } else {
                    format!("c\"{}\"", "x".repeat(*size as _))
                };
                writeln!(text, "@g{id} = internal global [{size} x i8] {value}, align {align}")
                    .unwrap();
            }
            for (id, uses) in functions.iter().enumerate() {
                writeln!(text, "define void @f{id}() {{").unwrap();
                for global in uses {
                    writeln!(text, "  load volatile i8, ptr @g{}", global.index(globals.len()))
                        .unwrap();
                }
                text += "  ret void\n}\n";
            }
            text
        },
    )
}

/// The greedy pick with every set written out.
fn pick_plainly(uses_by_global: &[&[Use]]) -> Vec<Vec<usize>> {
    let mut sets: Vec<(BTreeSet<usize>, usize)> = Vec::new();
    let mut current = BTreeMap::<FunctionId, usize>::new();
    for (global, uses) in uses_by_global.iter().enumerate() {
        for used in *uses {
            let old = current.get(&used.function).copied();
            let mut members = old.map_or_else(BTreeSet::new, |old| sets[old].0.clone());
            if let (true, Some(old)) = (members.insert(global), old) {
                sets[old].1 -= 1;
            }
            let new = sets.iter().position(|set| set.0 == members).unwrap_or_else(|| {
                sets.push((members, 0));
                sets.len() - 1
            });
            sets[new].1 += 1;
            current.insert(used.function, new);
        }
    }
    sets.sort_by_key(|(members, count)| members.len() * count);
    let mut picks: Vec<BTreeSet<usize>> = Vec::new();
    for (members, count) in sets.into_iter().rev() {
        if count > 0 && picks.iter().all(|pick| pick.is_disjoint(&members)) {
            picks.push(members);
        }
    }
    picks.into_iter().map(Vec::from_iter).collect()
}

fn groups_of_llc(text: &str, rules: Rules) -> BTreeSet<String> {
    let mut llc = Command::new("llc-22")
        .args(["-mtriple=aarch64-linux-gnu", "-O3", "-aarch64-enable-global-merge"])
        .arg(format!("-global-merge-group-by-use={}", rules.mode != Mode::MergeAll))
        .arg(format!("-global-merge-ignore-single-use={}", rules.mode != Mode::Greedy))
        .arg(format!("-global-merge-max-offset={}", rules.max_offset))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("llc-22 is installed");
    llc.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = llc.wait_with_output().unwrap();
    assert!(output.status.success());
    let assembly = String::from_utf8(output.stdout).unwrap();
    let mut groups = BTreeMap::<&str, Vec<String>>::new();
    for (name, place) in assembly.lines().filter_map(|line| line.split_once(" = .L_MergedGlobals"))
    {
        let (group, offset) = place.split_once('+').unwrap_or((place, "0"));
        groups.entry(group).or_default().push(format!("{}@{offset}", name.trim()));
    }
    groups.into_values().map(|members| members.join(" ")).collect()
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn ranks_are_in_a_strict_weak_order(ranks in prop::array::uniform3((0..3_u128, 0..3_usize))) {
        let [a, b, c] = ranks.map(|(profit, set)| Rank { profit, set });
        let before = |a: Rank, b: Rank| a.compare(&b).is_lt();
        let level = |a, b| !before(a, b) && !before(b, a);
        prop_assert!(!before(a, a));
        prop_assert_eq!(a.compare(&b), b.compare(&a).reverse());
        prop_assert!(!(before(a, b) && before(b, c)) || before(a, c));
        prop_assert!(!(level(a, b) && level(b, c)) || level(a, c));
        // No two sets are level, so the kind of sort cannot matter.
        prop_assert!(!level(a, b) || a.set == b.set);
    }

    #[test]
    fn shared_sets_give_the_picks_of_plain_ones(text in modules()) {
        let module = Module::parse(&text);
        let uses: Vec<&[Use]> = module.globals.iter().map(|global| &global.uses[..]).collect();
        prop_assert_eq!(Sets::of(uses.iter().copied()).pick_greedily(), pick_plainly(&uses));
    }

    #[test]
    fn only_the_greedy_pick_depends_on_the_order_of_uses(text in modules()) {
        let (module, mut reversed) = (Module::parse(&text), Module::parse(&text));
        reversed.globals.iter_mut().for_each(|global| global.uses.reverse());
        for mode in [Mode::IgnoreSingleUse, Mode::MergeAll] {
            prop_assert_eq!(module.groups(rules(mode)), reversed.groups(rules(mode)));
        }
    }

    #[test]
    #[ignore = "needs llc-22"]
    fn groups_equal_llcs(
        text in modules(),
        mode in prop_oneof![3 => Just(Mode::Greedy), 1 => Just(Mode::IgnoreSingleUse), 1 => Just(Mode::MergeAll)],
        max_offset in prop_oneof![3 => Just(4095), 1 => 8..40_u64],
    ) {
        let rules = Rules { max_offset, ..rules(mode) };
        let ours = BTreeSet::from_iter(Module::parse(&text).groups(rules));
        prop_assert_eq!(ours, groups_of_llc(&text, rules));
    }
}
