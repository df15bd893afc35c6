//! MC/DC: a decision's conditions, the paths through them that ran, and what those prove.

use hashbrown::HashSet;

use super::region::{Position, Span};
use super::totals::Tally;
use crate::base::bytes::ones;

/// Compilers allow no more.
const MAX_CONDITIONS: u32 = i16::MAX as u32;
const MAX_VECTORS: u64 = i32::MAX as u64;

type Checked<T> = Result<T, &'static str>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Condition {
    id: usize,
    /// What is tested next if it is false, and if it is true.
    next: [Option<usize>; 2],
    start: Position,
    is_folded: bool,
}

impl Condition {
    /// `ids` are its own, the next if true and the next if false, each plus one.
    pub(super) fn new(ids: [u32; 3], start: Position, is_folded: bool) -> Checked<Condition> {
        let [id, if_true, if_false] = ids.map(|id| (id as usize).checked_sub(1));
        let id = id.filter(|_| ids.iter().all(|&id| id <= MAX_CONDITIONS));
        Ok(Condition {
            id: id.ok_or("a condition has no valid id")?,
            next: [if_false, if_true],
            start,
            is_folded,
        })
    }
}

/// One outcome of a condition.
#[derive(Clone, Copy, Debug)]
struct Edge {
    id: usize,
    outcome: bool,
    /// What taking it adds to the number of a path.
    offset: u64,
}

#[derive(Debug)]
pub(super) struct Decision {
    pub(super) span: Span,
    pub(super) view: u32,
    /// Where in the function's bitmap its bits end. Under LLVM 18, the byte where they start.
    position: u64,
    is_of_llvm_18: bool,
    /// The one with id 0, and then in the mapping's order.
    conditions: Vec<Condition>,
    /// By id, the edges that lead to a condition, by ascending offset. Last, those that end a path.
    arrivals: Vec<Vec<Edge>>,
    vectors: u64,
}

/// A path through a decision that ran.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TestVector {
    pub(crate) result: bool,
    number: u64,
    /// By id. `None` if the path does not test that condition.
    outcomes: Vec<Option<bool>>,
}

impl Decision {
    /// Gives each path a number of its own, as the compiler did.
    fn number_paths(&mut self) -> Checked<()> {
        const NO_GRAPH: &str = "a decision's conditions do not lead from the first to an end";
        let count = self.conditions.len();
        let (mut next, mut unseen) = (vec![[None; 2]; count], vec![0usize; count]);
        for condition in &self.conditions {
            next[condition.id] = condition.next;
            for target in condition.next.into_iter().flatten() {
                *unseen.get_mut(target).filter(|_| target != 0).ok_or(NO_GRAPH)? += 1;
            }
        }
        self.arrivals = vec![Vec::new(); count + 1];
        let (mut widths, mut queue, mut ends) = (vec![0u64; count], vec![0], Vec::new());
        widths[0] = 1;
        for turn in 0..count {
            let &id = queue.get(turn).ok_or(NO_GRAPH)?;
            for (outcome, target) in [false, true].into_iter().zip(next[id]) {
                let Some(target) = target else {
                    ends.push(Edge { id, outcome, offset: 0 });
                    continue;
                };
                self.arrivals[target].push(Edge { id, outcome, offset: widths[target] });
                widths[target] = widths[target].saturating_add(widths[id]);
                unseen[target] -= 1;
                queue.extend((unseen[target] == 0).then_some(target));
            }
        }
        ends.sort_by_key(|edge| std::cmp::Reverse(widths[edge.id]));
        for edge in &mut ends {
            edge.offset = self.vectors;
            self.vectors = self.vectors.saturating_add(widths[edge.id]);
        }
        self.arrivals[count] = ends;
        if self.vectors > MAX_VECTORS { Err("a decision has over 2^31 paths") } else { Ok(()) }
    }

    /// Walks the path with this number from its end.
    fn path(&self, number: u64) -> TestVector {
        let mut outcomes = vec![None; self.conditions.len()];
        let (mut at, mut rest, mut result) = (outcomes.len(), number, None);
        while at != 0 {
            let edges = &self.arrivals[at];
            let edge = edges[edges.partition_point(|edge| edge.offset <= rest) - 1];
            outcomes[edge.id] = Some(edge.outcome);
            result.get_or_insert(edge.outcome);
            (at, rest) = (edge.id, rest - edge.offset);
        }
        TestVector { result: result == Some(true), number, outcomes }
    }

    /// The paths whose bits are set, the false ones first.
    pub(super) fn vectors_in(&self, bitmap: &[u8]) -> Vec<TestVector> {
        let is_set = |bit: u64| {
            bitmap.get((bit / 8) as usize).is_some_and(|byte| byte >> (bit % 8) & 1 == 1)
        };
        let mut vectors = if self.is_of_llvm_18 {
            // A path's bit is the set of its conditions that are true.
            let bit = |path: &TestVector| {
                let true_ones =
                    path.outcomes.iter().enumerate().filter(|(_, it)| **it == Some(true));
                8 * self.position + true_ones.map(|(id, _)| 1 << id).sum::<u64>()
            };
            let fits =
                self.conditions.len() < 32 && 1 << self.conditions.len() <= 8 * bitmap.len() as u64;
            let paths = (0..if fits { self.vectors } else { 0 }).map(|number| self.path(number));
            Vec::from_iter(paths.filter(|path| is_set(bit(path))))
        } else {
            let bits = self.position - self.vectors..self.position;
            let bytes = (bits.start / 8..bits.end.div_ceil(8))
                .map_while(|at| Some((at, *bitmap.get(at as usize)?)));
            let set =
                bytes.flat_map(|(at, byte)| ones(byte.into()).map(move |bit| 8 * at + bit as u64));
            set.filter(|bit| bits.contains(bit)).map(|bit| self.path(bit - bits.start)).collect()
        };
        vectors.sort_unstable();
        vectors
    }
}

/// Finds the conditions of each decision while a mapping's regions are read.
#[derive(Default)]
pub(super) struct Gatherer {
    open: Vec<OpenDecision>,
    done: Vec<Decision>,
}

struct OpenDecision {
    decision: Decision,
    size: usize,
    ids: HashSet<usize>,
    /// The views of the macros that are used within it.
    views: HashSet<u32>,
}

impl OpenDecision {
    fn holds(&self, view: u32, span: Span) -> bool {
        (view == self.decision.view && self.decision.span.contains(span))
            || self.views.contains(&view)
    }
}

impl Gatherer {
    pub(super) fn add_decision(&mut self, view: u32, span: Span, position: u32, conditions: u32) {
        let decision = Decision {
            span,
            view,
            position: position.into(),
            is_of_llvm_18: false,
            conditions: Vec::new(),
            arrivals: Vec::new(),
            vectors: 0,
        };
        self.open.push(OpenDecision {
            decision,
            size: conditions as usize,
            ids: HashSet::new(),
            views: HashSet::new(),
        });
    }

    pub(super) fn add_expansion(&mut self, view: u32, span: Span, expanded: u32) {
        if let Some(open) = self.open.iter_mut().find(|open| open.holds(view, span)) {
            open.views.insert(expanded);
        }
    }

    /// A condition that belongs to no decision is a plain branch.
    pub(super) fn add_condition(
        &mut self,
        condition: Condition,
        view: u32,
        span: Span,
    ) -> Checked<()> {
        let wants = |open: &OpenDecision| {
            condition.id < open.size && !open.ids.contains(&condition.id) && open.holds(view, span)
        };
        let Some(at) = self.open.iter().position(wants) else { return Ok(()) };
        let OpenDecision { decision: Decision { conditions, .. }, size, ids, .. } =
            &mut self.open[at];
        ids.insert(condition.id);
        conditions.insert(if condition.id == 0 { 0 } else { conditions.len() }, condition);
        if conditions.len() == *size {
            let mut decision = self.open.remove(at).decision;
            decision.number_paths()?;
            self.done.push(decision);
        }
        Ok(())
    }

    /// Both encodings have one mapping version, and a profile's version may have been changed. But
    /// under LLVM 18 a function's first decision has position 0, where no later one's bits can end.
    pub(super) fn finish(mut self) -> Vec<Decision> {
        let is_of_llvm_18 = self.done.iter().any(|decision| decision.position < decision.vectors);
        self.done.iter_mut().for_each(|decision| decision.is_of_llvm_18 = is_of_llvm_18);
        self.done
    }
}

/// A decision with the paths that ran.
pub(crate) struct DecisionCoverage<'a> {
    pub(crate) span: Span,
    pub(crate) view: u32,
    conditions: Vec<Condition>,
    pub(crate) vectors: std::borrow::Cow<'a, [TestVector]>,
}

pub(crate) struct ConditionCoverage {
    pub(crate) start: (u32, u32),
    pub(crate) is_folded: bool,
    /// A false and a true vector that differ in this condition alone.
    pub(crate) pair: Option<(usize, usize)>,
}

impl<'a> DecisionCoverage<'a> {
    pub(super) fn new(decision: &Decision, vectors: &'a [TestVector]) -> DecisionCoverage<'a> {
        let Decision { span, view, ref conditions, .. } = *decision;
        DecisionCoverage { span, view, conditions: conditions.clone(), vectors: vectors.into() }
    }

    /// Adds the paths of another instantiation, unless its conditions are wired in another way.
    pub(crate) fn absorb(&mut self, other: &DecisionCoverage<'_>) -> bool {
        let wiring = |condition: &Condition| (condition.id, condition.next);
        if !self.conditions.iter().map(wiring).eq(other.conditions.iter().map(wiring)) {
            return false;
        }
        self.conditions
            .iter_mut()
            .zip(&other.conditions)
            .for_each(|(a, b)| a.is_folded &= b.is_folded);
        add_vectors(self.vectors.to_mut(), &other.vectors);
        true
    }

    /// In the order of `conditions`.
    pub(crate) fn outcomes<'v>(
        &'v self,
        vector: &'v TestVector,
    ) -> impl Iterator<Item = Option<bool>> + 'v {
        self.conditions.iter().map(|condition| vector.outcomes[condition.id])
    }

    pub(crate) fn conditions(&self) -> Vec<ConditionCoverage> {
        let mut pairs = vec![None; self.conditions.len()];
        let first_true = self.vectors.partition_point(|vector| !vector.result);
        for (at_true, when_true) in self.vectors.iter().enumerate().skip(first_true) {
            for (at_false, when_false) in self.vectors[..first_true].iter().enumerate() {
                let both = when_true.outcomes.iter().zip(&when_false.outcomes).enumerate();
                let mut differing = both.filter(|(_, (a, b))| a.is_some() && b.is_some() && a != b);
                if let (Some((id, _)), None) = (differing.next(), differing.next()) {
                    pairs[id].get_or_insert((at_false, at_true));
                }
            }
        }
        let coverage = |&Condition { id, start, is_folded, .. }| ConditionCoverage {
            start: (start.line, start.column),
            is_folded,
            pair: pairs[id],
        };
        self.conditions.iter().map(coverage).collect()
    }

    pub(crate) fn tally(&self) -> Tally {
        self.conditions().iter().filter(|it| !it.is_folded).map(|it| it.pair.is_some()).collect()
    }
}

pub(super) fn add_vectors(sum: &mut Vec<TestVector>, more: &[TestVector]) {
    sum.extend_from_slice(more);
    sum.sort_unstable();
    sum.dedup();
}
