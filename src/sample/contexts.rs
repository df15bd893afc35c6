//! Conversions between contexts, nested inlinees and flat functions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::functions::Functions;
use super::names::Names;
use super::samples::{Attributes, Inlinee, Keyed, Line, Versions, check_depth};
use super::{AddWarnings, Context, Function, Location, SampleProfile, Samples, Target};
use crate::base::error::Result;
use crate::names::Guid;

/// What to do with contexts that have fewer than `threshold` samples.
pub(crate) struct ColdContexts {
    pub(crate) threshold: u64,
    /// Add together those that share this many innermost callers.
    pub(crate) merge_by_callers: Option<usize>,
    /// Drop those that are still cold after that.
    pub(crate) trim: bool,
}

impl SampleProfile {
    pub(crate) fn reduce_cold_contexts(&mut self, cold: &ColdContexts, warnings: &mut AddWarnings) {
        let is_warm = |function: &Function| function.samples.total >= cold.threshold;
        let functions = self.functions_mut();
        let (warm, rest): (Vec<_>, Vec<_>) = functions.take().into_iter().partition(is_warm);
        functions.extend(warm, warnings);
        if let Some(callers) = cold.merge_by_callers {
            let mut merged = with_callers(rest, callers, warnings);
            merged.retain(|function| {
                !cold.trim || is_warm(function) || functions.position(&function.context).is_some()
            });
            functions.extend(merged.take(), warnings);
        }
    }

    /// Leaves one function for each name, with no callers. Unless the profile was
    /// context-sensitive, inlinees become calls.
    pub(crate) fn flatten(&mut self, warnings: &mut AddWarnings) {
        let functions = self.functions_mut().take();
        if std::mem::take(&mut self.traits.is_context_sensitive) {
            self.functions = bases(functions, warnings);
            return;
        }
        // All top-level functions go first, so that their attributes prevail.
        let mut outlined = Vec::new();
        for mut function in functions {
            outline(&mut function.samples, &self.names, &mut outlined, warnings);
            self.functions.append(function, Versions::Apart, warnings);
        }
        // Otherwise the order of a merge's inputs would choose the attributes of the others.
        outlined.sort_by_key(|function| Reverse(function.samples.attributes.0));
        self.functions.extend(outlined, warnings);
        self.functions.samples_mut().for_each(|samples| samples.head = samples.entry_estimate());
    }

    /// Makes each context an inlinee of its caller's, or a function if that has no samples.
    /// With `copy_into_base`, an inlinee's samples go to its function too.
    pub(crate) fn nest(&mut self, copy_into_base: bool, warnings: &mut AddWarnings) -> Result<()> {
        for function in self.functions() {
            check_depth(function.context.callers.len() + height(&function.samples))?;
        }
        self.wrap_caller_lines(warnings);
        let mut root = CallTree::default();
        for Function { context, samples } in self.functions_mut().take() {
            let (mut node, mut at) = (&mut root, Location::default());
            for frame in context.frames() {
                node = node.callees.entry(Call::new(at, frame.name)).or_default();
                at = frame.at;
            }
            node.samples = Some(samples);
        }
        root.nest(copy_into_base, &mut self.functions, warnings);
        self.functions.settle(Versions::Apart, warnings);
        self.traits.is_context_sensitive = false;
        Ok(())
    }
}

fn height(samples: &Samples) -> usize {
    samples.inlinees.iter().map(|inlinee| 1 + height(&inlinee.samples)).max().unwrap_or(0)
}

/// Adds together all contexts of each function.
pub(super) fn bases(
    contexts: impl IntoIterator<Item = Function>,
    warnings: &mut AddWarnings,
) -> Functions {
    with_callers(contexts, 0, warnings)
}

fn with_callers(
    contexts: impl IntoIterator<Item = Function>,
    kept: usize,
    warnings: &mut AddWarnings,
) -> Functions {
    let shorten = |mut function: Function| {
        let callers = &mut function.context.callers;
        *callers = callers[callers.len().saturating_sub(kept)..].into();
        function.samples.attributes = Attributes::default();
        function
    };
    let mut merged = Functions::default();
    merged.extend(contexts.into_iter().map(shorten), warnings);
    merged
}

/// Moves inlinees at every depth to `outlined`, and leaves a call in the place of each.
fn outline(
    caller: &mut Samples,
    names: &Names,
    outlined: &mut Vec<Function>,
    warnings: &mut AddWarnings,
) {
    // LLVM's order, which shows if a total is less than those of its inlinees.
    caller.inlinees.sort_by_key(|inlinee| (inlinee.at, names.get(inlinee.name)));
    for Inlinee { at, name, mut samples } in std::mem::take(&mut caller.inlinees) {
        let count = samples.entry_estimate();
        caller.lines.push(Line { at, count });
        caller.calls.push(Target { at, name, count });
        caller.total = caller.total.saturating_sub(samples.total);
        warnings.add(&mut caller.total, count);
        // A copy would count the samples twice in the function that already has them.
        if !samples.attributes.has(Attributes::COPIED_INTO_BASE) {
            outline(&mut samples, names, outlined, warnings);
            outlined.push(Function { context: Context::base(name), samples });
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Call {
    /// LLVM visits callees in this order, and the first copy of a function sets its attributes.
    order: u64,
    at: Location,
    name: Guid,
}

impl Call {
    fn new(at: Location, name: Guid) -> Call {
        let place = u64::from(at.discriminator) << 32 | u64::from(at.line);
        Call { order: place.wrapping_mul(33).wrapping_add(name.into()), at, name }
    }
}

#[derive(Default)]
struct CallTree {
    samples: Option<Samples>,
    callees: BTreeMap<Call, CallTree>,
}

impl CallTree {
    fn nest(
        self,
        copies: bool,
        bases: &mut Functions,
        warnings: &mut AddWarnings,
    ) -> Option<Samples> {
        let mut inlinees = Vec::new();
        for (Call { at, name, .. }, callee) in self.callees {
            let Some(mut samples) = callee.nest(copies, bases, warnings) else { continue };
            let context = Context::base(name);
            if self.samples.is_none() {
                bases.append(Function { context, samples }, Versions::Apart, warnings);
                continue;
            }
            if copies {
                let copy = Function { context, samples: samples.clone() };
                bases.append(copy, Versions::Apart, warnings);
                samples.attributes.0 |= Attributes::COPIED_INTO_BASE.0;
            }
            samples.head = 0;
            inlinees.push(Inlinee { at, name, samples });
        }
        let mut samples = self.samples?;
        inline(&mut samples, inlinees, warnings);
        Some(samples)
    }
}

/// Puts `inlinees` in the place of the calls to them. A line with no samples left goes.
fn inline(caller: &mut Samples, inlinees: Vec<Inlinee>, warnings: &mut AddWarnings) {
    let mut emptied = HashSet::new();
    for inlinee in &inlinees {
        warnings.add(&mut caller.total, inlinee.samples.total);
        let Ok(line) = caller.lines.binary_search_by_key(&inlinee.at, Keyed::key) else { continue };
        let line = &mut caller.lines[line];
        if let Ok(call) = caller.calls.binary_search_by_key(&inlinee.key(), Keyed::key) {
            let moved = caller.calls[call].count.min(line.count);
            line.count -= moved;
            caller.total = caller.total.saturating_sub(moved);
        }
        if line.count == 0 {
            emptied.insert(line.at);
        }
    }
    let replaced: HashSet<_> = inlinees.iter().map(Keyed::key).collect();
    caller.lines.retain(|line| !emptied.contains(&line.at));
    caller.calls.retain(|call| !emptied.contains(&call.at) && !replaced.contains(&call.key()));
    caller.inlinees.extend(inlinees);
}
