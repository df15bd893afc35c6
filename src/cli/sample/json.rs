//! `show --sample --json`, in LLVM's shape.

use serde::{Serialize, Serializer};

use crate::guid::Guid;
use crate::sample::{Location, NameOrder, SampleProfile, Samples};

/// Serializes as a list of functions, made one at a time.
pub(super) struct Functions<'a>(pub(super) &'a SampleProfile);

impl Serialize for Functions<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let order = self.0.name_order();
        serializer.collect_seq(order.functions(self.0.functions()).into_iter().map(|top| {
            Function {
                head: Some(top.samples.head),
                ..Function::new(&order, top.context.name, &top.samples)
            }
        }))
    }
}

#[derive(Serialize)]
struct Function {
    name: String,
    total: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    head: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    body: Vec<Entry<u64>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    callsites: Vec<Entry<[Function; 1]>>,
}

#[derive(Serialize)]
struct Entry<T> {
    line: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    discriminator: Option<u32>,
    samples: T,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<Call>,
}

#[derive(Serialize)]
struct Call {
    function: String,
    samples: u64,
}

impl Function {
    fn new(order: &NameOrder, name: Guid, samples: &Samples) -> Function {
        let text = |name| String::from_utf8_lossy(&order.spelling(name)).into_owned();
        let body = samples.lines.iter().map(|line| {
            let calls = order.calls(samples.calls_at(line.at));
            let calls =
                calls.iter().map(|call| Call { function: text(call.name), samples: call.count });
            Entry { calls: calls.collect(), ..Entry::new(line.at, line.count) }
        });
        let callsites = order.inlinees(&samples.inlinees).into_iter().map(|inlinee| {
            Entry::new(inlinee.at, [Function::new(order, inlinee.name, &inlinee.samples)])
        });
        Function {
            name: text(name),
            total: samples.total,
            head: None,
            body: body.collect(),
            callsites: callsites.collect(),
        }
    }
}

impl<T> Entry<T> {
    fn new(Location { line, discriminator }: Location, samples: T) -> Entry<T> {
        let discriminator = (discriminator != 0).then_some(discriminator);
        Entry { line, discriminator, samples, calls: Vec::new() }
    }
}
