//! From a program and a profile to the order of its functions and globals.

use std::collections::BTreeMap;

use super::activity::Activities;
use super::graph::{self, Node};
use super::groups::{self, Global, Group, Rules, Use};
use super::input_sections::is_tied_to_next;
use super::kinship::advice_on_mismatch;
use super::ordering_file::Format;
use super::pages::{self, InputSection, Pages, Touch, alignment};
use super::reach::{self, DOUBT, NEGLIGIBLE};
use super::refs::global_uses;
use super::{cluster, packed};
use crate::base::error::{Error, Result, Warning};
use crate::instr::model::Profile;
use crate::program::code::decode::Code;
use crate::program::code::{FunctionId, GlobalId, LinkedCode, Role};

/// A global is worth moving if a run is at least this likely to use it.
const WORTH_MOVING: f64 = 0.01;

pub(crate) struct Plan {
    pub(crate) functions: Vec<FunctionId>,
    pub(crate) globals: Vec<GlobalId>,
    pub(crate) groups: Vec<Group>,
    pub(crate) text: Pages,
    pub(crate) data: Pages,
    pub(crate) executed_records: usize,
    /// The others were inlined everywhere, or belong to another program.
    pub(crate) executed_records_found: usize,
    /// How many of `functions` seem to share their input section with another function.
    pub(crate) tied_functions: usize,
}

impl Plan {
    pub(crate) fn new(
        program: &LinkedCode,
        code: &Code,
        profile: &Profile,
        rules: &Rules,
        format: Format,
    ) -> Result<Plan> {
        let Activities { of_function, executed_records, executed_records_found } =
            Activities::new(program, profile);
        if executed_records == 0 {
            return Err(Error::invalid_input("no function ran: every counter is zero")
                .help("profile a run that does the program's usual work"));
        }
        if executed_records_found == 0 {
            let cause =
                format!("none of the {executed_records} functions that ran is in the program");
            return Err(Error::incompatible(cause).help(advice_on_mismatch(profile)));
        }
        let mut nodes = graph::nodes(program, code, &of_function);
        reach::estimate(program, &of_function, &mut nodes);
        let functions = match packed::sorted_stretch(program, &nodes) {
            Some(stretch) => {
                let outside = (0..stretch.start).chain(stretch.end..nodes.len());
                outside.for_each(|id| nodes[id].chance *= DOUBT);
                stretch.collect()
            }
            None => cluster::order(program, &nodes),
        };
        let (text, tied_functions) = predict_text(program, code, &nodes, &functions, format);
        let data = DataUse::new(program, &nodes);
        let groups = groups::group(&data.candidates, rules);
        let (globals, data) = data.order(program, &groups, format);
        Ok(Plan {
            functions,
            globals,
            groups,
            text,
            data,
            executed_records,
            executed_records_found,
            tied_functions,
        })
    }
}

/// The groups that GlobalMerge would form: every instruction that names a global counts once.
pub(crate) fn groups_by_use(program: &LinkedCode, code: &Code, rules: &Rules) -> Vec<Group> {
    let mut globals = candidates(program);
    // LLVM keeps a global's latest use first.
    for function in (0..program.functions.len()).rev() {
        for global in global_uses(program, code, function) {
            globals[global].uses.push(Use { function, weight: 1 });
        }
    }
    groups::group(&globals, rules)
}

/// The program's globals, as yet without uses.
fn candidates(program: &LinkedCode) -> Vec<Global> {
    (program.globals.iter())
        .map(|global| {
            let section = program.section_of(global);
            Global {
                size: global.size(),
                align: alignment(program, global),
                section: matches!(section.role, Role::Data | Role::Constants)
                    .then_some(global.section),
                is_constant: section.role == Role::Constants || section.name == b".data.rel.ro",
                is_external: global.aliases[0].file.is_none(),
                uses: Vec::new(),
            }
        })
        .collect()
}

/// Sections with other names may be arrays whose order means something.
fn is_movable(program: &LinkedCode, id: GlobalId) -> bool {
    let global = &program.globals[id];
    let section = program.section_of(global);
    // A relocation in zeroed data copies a shared library's variable, which no object defines.
    let is_copy = section.bytes.is_empty() && program.slots.contains_key(&global.range.start);
    matches!(section.name, b".data" | b".bss" | b".rodata" | b".data.rel.ro") && !is_copy
}

fn predict_text(
    program: &LinkedCode,
    code: &Code,
    nodes: &[Node],
    order: &[FunctionId],
    format: Format,
) -> (Pages, usize) {
    let is_tied = is_tied_to_next(program, code);
    let ids: Vec<FunctionId> = (0..nodes.len()).collect();
    let input_sections: Vec<&[FunctionId]> = ids.chunk_by(|&id, _| is_tied[id]).collect();
    let mut is_placed = vec![false; input_sections.len()];
    let (mut moved, mut tied_functions) = (Vec::new(), 0);
    for &id in order {
        let index = input_sections.partition_point(|functions| functions[0] <= id) - 1;
        let functions = input_sections[index];
        tied_functions += usize::from(functions.len() > 1);
        // gold knows a section by its function's name, which shared ones and the C runtime's lack.
        let is_nameless = functions.len() > 1 || program.functions[id].range.start == program.entry;
        let can_move = format == Format::Lld || !is_nameless;
        if can_move && !std::mem::replace(&mut is_placed[index], true) {
            let first = &program.functions[functions[0]];
            let end = program.functions[functions[functions.len() - 1]].range.end;
            moved.push(InputSection {
                range: first.range.start..end,
                align: alignment(program, first),
            });
        }
    }
    let touch = |&id: &FunctionId| Touch {
        range: program.functions[id].range.clone(),
        chance: nodes[id].chance,
    };
    let touches: Vec<_> =
        ids.iter().filter(|&&id| nodes[id].chance >= NEGLIGIBLE).map(touch).collect();
    (pages::predict(program, &touches, &moved, format), tied_functions)
}

/// How the functions that run use data, with a symbol or without.
struct DataUse {
    candidates: Vec<Global>,
    touches: Vec<Touch>,
}

impl DataUse {
    fn new(program: &LinkedCode, nodes: &[Node]) -> DataUse {
        let mut candidates = candidates(program);
        for (id, global) in candidates.iter_mut().enumerate() {
            global.section.take_if(|_| !is_movable(program, id));
        }
        let mut chances = BTreeMap::<u64, f64>::new();
        for (function, node) in nodes.iter().enumerate().rev() {
            for site in &node.data {
                let chance = node.chance * site.chance;
                if chance >= NEGLIGIBLE {
                    let most = chances.entry(site.target).or_default();
                    *most = chance.max(*most);
                }
                let Some(global) = program.global_at(site.target) else { continue };
                let uses = &mut candidates[global].uses;
                if chance >= WORTH_MOVING
                    && uses.last().is_none_or(|last| last.function != function)
                {
                    uses.push(Use { function, weight: (node.calls as u64).max(1) });
                }
            }
        }
        let touch = |(address, chance)| Touch { range: address..address + 1, chance };
        DataUse { candidates, touches: chances.into_iter().map(touch).collect() }
    }

    /// The groups, then the other globals in use, in each section where that costs no page.
    fn order(
        &self,
        program: &LinkedCode,
        groups: &[Group],
        format: Format,
    ) -> (Vec<GlobalId>, Pages) {
        let mut order: Vec<GlobalId> =
            groups.iter().flatten().map(|member| member.global).collect();
        let mut is_grouped = vec![false; self.candidates.len()];
        order.iter().for_each(|&id| is_grouped[id] = true);
        let mut others: Vec<GlobalId> = (self.candidates.iter().enumerate())
            .filter(|(id, global)| {
                !is_grouped[*id] && global.section.is_some() && !global.uses.is_empty()
            })
            .map(|(id, _)| id)
            .collect();
        let density = |id: GlobalId| {
            let global = &self.candidates[id];
            global.uses.iter().map(|used| used.weight as f64).sum::<f64>() / global.size as f64
        };
        others.sort_by_cached_key(|&id| std::cmp::Reverse(density(id).to_bits()));
        order.extend(others);

        let predict = |order: &mut dyn Iterator<Item = &GlobalId>| {
            let input_section = |&id: &GlobalId| InputSection {
                range: program.globals[id].range.clone(),
                align: self.candidates[id].align,
            };
            pages::predict(
                program,
                &self.touches,
                &order.map(input_section).collect::<Vec<_>>(),
                format,
            )
        };
        let section_name = |id: GlobalId| program.section_of(&program.globals[id]).name;
        let mut names: Vec<_> = order.iter().map(|&id| section_name(id)).collect();
        names.sort_unstable();
        names.dedup();
        for name in names {
            let pages = predict(&mut order.iter().filter(|&&id| section_name(id) == name));
            if pages.after > pages.before + 0.1 {
                order.retain(|&id| section_name(id) != name);
            }
        }
        let pages = predict(&mut order.iter());
        (order, pages)
    }
}

impl Plan {
    /// A few functions always share a section: start-up code and assembly.
    pub(crate) fn lacks_function_sections(&self) -> bool {
        self.tied_functions * 3 > self.functions.len()
    }

    /// Why the order may do little for `program`, which the messages call `label`.
    pub(crate) fn warnings(&self, program: &LinkedCode, label: &str) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if program.is_instrumented() {
            let advice = "give the build that you will link again: its symbols and inlining differ";
            warnings.push(Warning::new(format!("{label} is instrumented")).help(advice));
        }
        if self.lacks_function_sections() {
            let message = format!(
                "{label}: the objects lack function sections: {} of the {} ordered functions share \
                 a section with another, and a linker moves only whole sections",
                self.tied_functions,
                self.functions.len()
            );
            warnings.push(
                Warning::new(message).help("compile with -ffunction-sections -fdata-sections"),
            );
        }
        warnings
    }
}
