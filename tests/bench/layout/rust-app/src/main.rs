//! Indexes the lines of a file by four patterns, and sends the index through JSON and back.

use std::collections::BTreeMap;

fn main() {
    let text = std::fs::read_to_string(std::env::args().nth(1).unwrap()).unwrap();
    let mut index: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for pattern in [
        r"(?i)select\s+(\w+)",
        r"values\((\d+),'([a-z]\d+)'",
        r"\b(update|delete|insert)\b",
        r"(\d+\.\d+)",
    ] {
        let regex = regex::Regex::new(pattern).unwrap();
        for (number, line) in text.lines().enumerate() {
            if let Some(captures) = regex.captures(line) {
                index.entry(captures[1].to_string()).or_default().push(number)
            }
        }
    }
    let json = serde_json::to_string(&index).unwrap();
    let value: serde_json::Value = serde_json::from_str(&json).unwrap();
    println!("{}", value.to_string().len());
}
