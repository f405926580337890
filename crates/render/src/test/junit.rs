//! The JUnit report: a suite for each file, a case for each run.

use std::io::{self, Write};

use oxisol_model::{FileResult, RunResult, TestStatus};
use oxisol_syntax::{Diagnostic, Sources};

use crate::{Style, write_diagnostics};

pub fn write_junit(out: &mut dyn Write, files: &[FileResult], sources: &Sources) -> io::Result<()> {
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>")?;
    for file in files {
        let count = |status| file.runs.iter().filter(|run| run.status == status).count();
        writeln!(
            out,
            "  <testsuite name=\"{}\" tests=\"{}\" skipped=\"{}\" failures=\"{}\" errors=\"{}\">",
            escape(&file.path),
            file.runs.len(),
            count(TestStatus::Skip),
            count(TestStatus::Fail),
            count(TestStatus::Error)
        )?;
        for run in &file.runs {
            write_case(out, file, run, sources)?;
        }
        if !file.diagnostics.is_empty() {
            writeln!(out, "    <system-err>{}</system-err>", described(&file.diagnostics, sources)?)?;
        }
        writeln!(out, "  </testsuite>")?;
    }
    writeln!(out, "</testsuites>")
}

fn write_case(out: &mut dyn Write, file: &FileResult, run: &RunResult, sources: &Sources) -> io::Result<()> {
    write!(out, "    <testcase name=\"{}\" classname=\"{}\"", escape(&run.name), escape(&file.path))?;
    if run.status != TestStatus::Skip
        && let Ok(started) = jiff::Timestamp::try_from(run.started)
    {
        write!(out, " time=\"{:.6}\" timestamp=\"{started:.0}\"", run.elapsed.as_secs_f64())?;
    }
    let first_error = run.diagnostics.iter().find(|it| it.is_error()).map(ToString::to_string).unwrap_or_default();
    let (element, message) = match run.status {
        TestStatus::Pass if run.diagnostics.is_empty() => return writeln!(out, "></testcase>"),
        TestStatus::Pass => ("system-err", None),
        TestStatus::Skip => ("skipped", Some("An error or an interrupt came before this run")),
        TestStatus::Fail => ("failure", Some(&*first_error)),
        TestStatus::Error => ("error", Some(&*first_error)),
    };
    let message = message.map(|text| format!(" message=\"{}\"", escape(text))).unwrap_or_default();
    let text = described(&run.diagnostics, sources)?;
    writeln!(out, ">\n      <{element}{message}>{text}</{element}>\n    </testcase>")
}

fn described(diagnostics: &[Diagnostic], sources: &Sources) -> io::Result<String> {
    let mut text = Vec::new();
    write_diagnostics(&mut text, diagnostics, sources, Style::default())?;
    Ok(escape(&String::from_utf8_lossy(&text)))
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\t' | '\n' | '\r' => escaped.push(character),
            // XML cannot hold these at all.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(character),
        }
    }
    escaped
}
