//! What `layout` and `order` print.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use super::{field, write_json};
use crate::link::order::StartupOrder;
use crate::link::{Group, Pages, Plan};
use crate::program::code::LinkedCode;

pub(crate) fn plan_summary(plan: &Plan) -> Vec<String> {
    let (ran, found) = (plan.executed_records, plan.executed_records_found);
    let pages = |what, Pages { before, after }| {
        format!("{what} pages, predicted: {before:.0} before, {after:.0} after")
    };
    let mut lines = vec![
        format!(
            "{found} of {ran} executed functions have a symbol; {} are inlined or not in this program",
            ran - found
        ),
        format!("ordered {} functions and {} globals", plan.functions.len(), plan.globals.len()),
        pages("text", plan.text),
        pages("data", plan.data),
    ];
    if !plan.text.is_gain() {
        let what = if plan.data.is_gain() { "nothing to gain in text" } else { "nothing to gain" };
        let why = match plan.lacks_function_sections() {
            true => "the linker cannot part the functions",
            false => "the code that runs is already packed, as in a PGO build linked by lld",
        };
        lines.push(format!("{what}: {why}"));
    }
    lines
}

pub(crate) fn groups(
    program: &LinkedCode,
    groups: &[Group],
    out: &mut dyn Write,
) -> io::Result<()> {
    let text = |name| field(&String::from_utf8_lossy(name)).into_owned();
    for group in groups {
        write!(out, "{}", text(program.section_of(&program.globals[group[0].global]).name))?;
        for member in group {
            write!(out, "\t{}@{}", text(program.globals[member.global].name()), member.offset)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

pub(crate) fn order_header(order: &StartupOrder<'_>, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# Ordered {} functions", order.names.len())?;
    if let Some(area) = order.page_fault_area {
        writeln!(out, "# Total area under the page fault curve: {}", scientific(area))?;
    }
    Ok(())
}

/// The order under the profile's own names, as llvm-profdata prints it.
pub(crate) fn order(order: &StartupOrder<'_>, out: &mut dyn Write) -> io::Result<()> {
    /// Scripts that read llvm-profdata's output expect this line.
    const MACH_O_WARNING: &str = "# Warning: Mach-O may prefix symbols with \"_\" depending on the linkage \
    and this output does not take that into account. Some post-processing may be required before \
    passing to the linker via -order_file.";
    order_header(order, out)?;
    writeln!(out, "{MACH_O_WARNING}")?;
    order.names.iter().try_for_each(|name| write_name(out, name))
}

/// A local's file goes on a line of its own, as a comment.
fn write_name(out: &mut dyn Write, name: &[u8]) -> io::Result<()> {
    let lines = match memchr::memchr(b';', name).map(|at| (&name[..at], &name[at + 1..])) {
        None | Some((_, [])) => [name, b"\n"].concat(),
        Some(([], symbol)) => [symbol, b"\n"].concat(),
        Some((file, symbol)) => [b"# ", file, b"\n", symbol, b"\n"].concat(),
    };
    out.write_all(&lines)
}

/// C's `%e` of the number in single precision.
fn scientific(number: u64) -> String {
    let text = format!("{:.6e}", f64::from(number as f32));
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, ""));
    format!("{digits}e+{exponent:0>2}")
}

#[derive(Serialize)]
struct OrderJson<'a> {
    functions: Vec<Cow<'a, str>>,
    page_fault_area: Option<u64>,
}

pub(crate) fn order_json(order: &StartupOrder<'_>, out: &mut dyn Write) -> io::Result<()> {
    let functions = order.names.iter().map(|name| String::from_utf8_lossy(name)).collect();
    write_json(out, &OrderJson { functions, page_fault_area: order.page_fault_area })
}

pub(crate) fn layout_json(
    program: &LinkedCode,
    plan: Option<&Plan>,
    groups: &[Group],
    out: &mut dyn Write,
) -> io::Result<()> {
    let pages = |Pages { before, after }| json!({ "before": before, "after": after });
    let plan = plan.map(|plan| {
        json!({
            "executed_functions": plan.executed_records,
            "executed_functions_found": plan.executed_records_found,
            "ordered_functions": plan.functions.len(),
            "ordered_globals": plan.globals.len(),
            "text_pages": pages(plan.text),
            "data_pages": pages(plan.data),
        })
    });
    let text = String::from_utf8_lossy;
    let groups = groups.iter().map(|group| {
        let members = group.iter().map(|member| json!({ "name": text(program.globals[member.global].name()), "offset": member.offset }));
        let section = program.section_of(&program.globals[group[0].global]);
        json!({ "section": text(section.name), "members": Vec::from_iter(members) })
    });
    write_json(out, &json!({ "plan": plan, "groups": Vec::from_iter(groups) }))
}
