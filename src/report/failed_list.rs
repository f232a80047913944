//! `--failed-to`: what failed, in the form that `--files-from` reads.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::error::{Context, Kind, Result};
use crate::model::Subject;
use crate::os;

pub struct FailedList {
    path: PathBuf,
    file: File,
    /// It is also the `--files-from` file, so it holds the only record of what is still to do.
    is_the_input: bool,
    lines: String,
    /// Something failed that no line stands for, such as SOURCE itself.
    is_incomplete: bool,
}

impl FailedList {
    /// Opens the file now, so that a wrong path shows before the job. Its content stays until `save`.
    pub fn open(path: &Path, input: Option<&Path>) -> Result<Self> {
        let is_the_input = input
            .and_then(|input| input.canonicalize().ok())
            .is_some_and(|input| path.canonicalize().is_ok_and(|it| it == input));
        let file = os::file::open_private(path)
            .about(format_args!("--failed-to {}", path.display()))
            .map_err(|error| error.with_kind(Kind::Usage))?;
        Ok(Self { path: path.to_owned(), file, is_the_input, lines: String::new(), is_incomplete: false })
    }

    /// A name with a line break cannot be written as a line; its error has named it.
    pub fn add(&mut self, subject: Subject) {
        self.is_incomplete |= subject.is_whole_job();
        let line = subject.line.unwrap_or(subject.name);
        if !line.is_empty() && !line.contains(['\n', '\r']) {
            self.lines.extend([&line, "\n"]);
        }
    }

    pub fn save(mut self, is_cut_short: bool) -> Result<()> {
        if self.is_the_input && (is_cut_short || self.is_incomplete) {
            return Ok(());
        }
        let mut write = || {
            if self.file.metadata()?.is_file() {
                self.file.set_len(0)?;
            }
            self.file.write_all(self.lines.as_bytes())
        };
        write().about(format_args!("--failed-to {}", self.path.display()))
    }
}
