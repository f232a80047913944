//! `--files-from`: names relative to SOURCE, or URLs, a line each.

use std::io::{BufRead, BufReader, Cursor, Read};

use super::{Matching, Planner, Selection};
use crate::codec::text;
use crate::error::{Context, Error, Kind, Result};
use crate::model::{Lock, Subject, fan_out};

/// Above the longest path and the longest signed URL.
const LONGEST_LINE: u64 = 16 << 10;
/// Each line of a remote source takes a request to look up.
const REMOTE_LOOKUPS: usize = 128;

/// Turns a line into a selection if it is a URL.
pub type Resolve<'a> = dyn Fn(&str) -> Option<Result<Selection>> + Sync + 'a;

pub struct NameList {
    label: String,
    reader: Option<BufReader<Box<dyn Read + Send>>>,
    /// `None` for a text that is one message.
    line_number: Option<u64>,
}

impl NameList {
    pub fn new(label: String, reader: Box<dyn Read + Send>) -> Self {
        Self { label, reader: Some(BufReader::new(reader)), line_number: Some(0) }
    }

    pub fn of_text(label: String, text: String) -> Self {
        Self { line_number: None, ..Self::new(label, Box::new(Cursor::new(text))) }
    }

    /// The next line that is not blank, and where it stands.
    fn next_line(&mut self) -> Option<(String, Result<String>)> {
        loop {
            let mut line = Vec::new();
            let result = self.reader.as_mut()?.take(LONGEST_LINE + 1).read_until(b'\n', &mut line);
            self.line_number = self.line_number.map(|number| number + 1);
            let place = self.line_number.map_or(self.label.clone(), |it| format!("{} line {it}", self.label));
            // Past any of these, nothing in the file can be relied on.
            let unreadable = match result {
                Ok(0) => return None,
                Err(error) => Some(error.into()),
                Ok(_) if line.contains(&0) => {
                    Some(Error::failed("the file is not UTF-8 text; if it is UTF-16, save it as UTF-8"))
                }
                Ok(count) if count as u64 > LONGEST_LINE => {
                    Some(Error::failed("the line is longer than 16 KB; is this a list of names?"))
                }
                Ok(_) => None,
            };
            if let Some(error) = unreadable {
                self.reader = None;
                return Some((place, Err(error)));
            }
            if let Some(line) = text::line(&line).transpose() {
                return Some((place, line.map(str::to_owned)));
            }
        }
    }
}

impl Planner<'_> {
    /// Submits the actions for every line. Names are relative to the one selection, if there is one.
    pub fn plan_list(&self, list: NameList, resolve: &Resolve) -> Result<()> {
        let base = match self.selections.first().map(|base| (base, base.failure(), base.whole_folder())) {
            Some((_, Some(failure), _)) => return Err(failure),
            Some((_, _, None)) => {
                return Err(Error::usage("--files-from needs a directory or folder as SOURCE"));
            }
            Some((base, _, Some(folder))) => Some((base, folder)),
            None => None,
        };
        let list = Lock::new(list);
        fan_out((), REMOTE_LOOKUPS, &|(), take_next| {
            self.cancel.check()?;
            let Some((place, line)) = list.lock().next_line() else { return Ok(()) };
            // Lines that need no request are taken strictly in order, so the later of two that clash fails.
            let is_slow = line.as_ref().is_ok_and(|line| {
                base.is_some_and(|(base, _)| base.source.is_remote())
                    || line.contains(".blob.")
                    || line.starts_with("az:")
            });
            is_slow.then(|| take_next(()));
            let subject = Subject::new(String::new(), line.as_ref().ok().cloned());
            if let Err(error) = line.and_then(|line| self.plan_line(&line, base, resolve)).about(place) {
                self.fail(
                    subject,
                    if error.kind == Kind::Usage { error.with_kind(Kind::Failed) } else { error },
                );
            }
            (!is_slow).then(|| take_next(()));
            Ok(())
        })?;
        self.plan_respelled();
        Ok(())
    }

    fn plan_line(&self, line: &str, base: Option<(&Selection, &str)>, resolve: &Resolve) -> Result<()> {
        let (selection, folder) = match (resolve(text::unpasted(line)), base) {
            (Some(selection), _) => (selection?, None),
            (None, None) => {
                return Err(Error::failed(format!(
                    "'{line}' is not a URL, and there is no SOURCE for it to be relative to"
                )));
            }
            (None, Some((base, folder))) => {
                let select = |name: &str| {
                    // `find .` starts with the directory itself.
                    let name =
                        Some(name.trim_start_matches("./")).filter(|name| *name != ".").unwrap_or_default();
                    if name.starts_with('/') || name.split('/').any(|segment| segment == "..") {
                        return Err(Error::failed(format!(
                            "'{name}' leaves SOURCE; names must be relative to it"
                        )));
                    }
                    let selection = Selection::resolve(
                        base.source.clone(),
                        &format!("{folder}{name}"),
                        Matching::Literal,
                    );
                    Ok(Selection { line: Some(name.to_owned()), ..selection })
                };
                // Spaces around a name are part of it only if such a name exists.
                let exact = select(line)?;
                let is_padded = text::unpasted(line) != line && !exact.is_known_to_exist();
                (if is_padded { select(text::unpasted(line))? } else { exact }, Some(folder))
            }
        };
        selection.failure().map_or(Ok(()), Err)?;
        super::overlap::check(&selection, self.destination(), self.options())?;
        self.try_walk(&selection, folder)
    }
}
