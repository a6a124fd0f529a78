//! Where results go. A file appears whole or not at all, and never in place of an input.

mod draft;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::fs::{Access, access};
use rustix::io::Errno;
use unheap_report::{Document, Report};
use unheap_trace::Trace;

use draft::Draft;
pub(crate) use draft::destination;

/// A file to write in one of a result's forms, if the user named one. `-` is standard output.
pub(crate) type Form<'a, R> = (&'a Option<PathBuf>, Render<R>);
type Render<R> = fn(&R) -> String;

/// The forms in which a result is wanted.
pub(crate) struct Outputs<'a, R>(Vec<(&'a Path, Render<R>)>);

impl<'a, R> Outputs<'a, R> {
    /// Checks every destination now, so that no long run is lost to a typo.
    pub(crate) fn new(forms: &[Form<'a, R>], inputs: &[String]) -> Result<Self> {
        let named = forms.iter().filter_map(|(path, form)| Some((path.as_deref()?, *form)));
        let outputs = Self(named.collect());
        for (index, &(path, _)) in outputs.0.iter().enumerate() {
            outputs.0[..index].iter().try_for_each(|(earlier, _)| check_distinct(earlier, path))?;
            if path != Path::new("-") {
                check(path, inputs)?;
            }
        }
        Ok(outputs)
    }

    /// Prints the result, unless a form takes standard output, and writes each form. One that
    /// fails does not cost the others.
    pub(crate) fn deliver(&self, result: &R) -> Result<()>
    where
        R: Report,
    {
        self.deliver_as(result, &result.brief())
    }

    pub(crate) fn deliver_as(&self, result: &R, document: &Document) -> Result<()> {
        let printed = self.0.iter().find(|(path, _)| is_stdout(path));
        let printed =
            print(&printed.map_or_else(|| document.terminal(width()), |(_, form)| form(result)));
        printed.and(self.save(result, |path| !is_stdout(path)))
    }

    /// Writes the forms that can be replaced by later ones.
    pub(crate) fn save_files(&self, result: &R) -> Result<()> {
        self.save(result, |path| !is_stdout(path) && !is_stream(path))
    }

    fn save(&self, result: &R, is_wanted: fn(&Path) -> bool) -> Result<()> {
        let saved = self
            .0
            .iter()
            .filter(|(path, _)| is_wanted(path))
            .map(|&(path, form)| write_bytes(path, form(result).as_bytes()));
        saved.collect::<Vec<_>>().into_iter().collect()
    }
}

/// Where a trace is to be saved, in the format that the name's ending gives.
pub(crate) struct TraceFile<'a> {
    path: &'a Path,
    pub(crate) is_csv: bool,
}

impl<'a> TraceFile<'a> {
    /// Checks the name and the destination now.
    pub(crate) fn new(path: &'a Path, inputs: &[String]) -> Result<Self> {
        let is_csv = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
            Some(ending) if ending == "csv" => true,
            Some(ending) if ending == "uht" => false,
            _ => bail!("{}: names no format; end the name in .uht or .csv", path.display()),
        };
        check(path, inputs)?;
        Ok(Self { path, is_csv })
    }

    pub(crate) fn write(&self, trace: &mut Trace) -> Result<()> {
        self.write_if(trace, |_| Ok(()))
    }

    /// Keeps the file only if the trace passes `check`, once it has been read to its end.
    pub(crate) fn write_if(
        &self,
        trace: &mut Trace,
        check: impl FnOnce(&Trace) -> Result<()>,
    ) -> Result<()> {
        write(self.path, |out| {
            let written = if self.is_csv { trace.write_csv(out) } else { trace.write_uht(out) };
            written.map_err(|error| match error.write_error() {
                Some(cause) => anyhow!("{}: {cause}", failed(self.path)),
                None => error.into(),
            })?;
            check(trace)
        })
    }
}

/// The columns that output may fill. Longer lines than these are hard to read.
pub(crate) fn width() -> u16 {
    let typed = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let detected = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0);
    typed.or_else(detected).unwrap_or(u16::MAX).clamp(30, 100)
}

/// A reader that has stopped reading, as `head` does, is no error.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Checks that a file can be written, and is none of the inputs.
pub(crate) fn check(path: &Path, inputs: &[String]) -> Result<()> {
    if path.is_file() && inputs.iter().any(|input| identity(input.as_ref()) == identity(path)) {
        bail!("{}: is also an input; write to another file", path.display());
    }
    let names_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
    ensure!(!names_folder, "{}: is a folder; name a file", path.display());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    ensure!(
        folder.is_none_or(|folder| !matches!(folder.try_exists(), Ok(false))),
        "{}: there is no such folder; make it first",
        failed(path)
    );
    // Renaming would replace a file that its owner has protected.
    match access(path, Access::WRITE_OK) {
        Ok(()) | Err(Errno::NOENT) => {}
        Err(error) => return Err(io::Error::from(error)).with_context(|| failed(path)),
    }
    if !is_stream(path) {
        Draft::new(path).with_context(|| failed(path))?;
    }
    Ok(())
}

/// Checks that two outputs are not one file, by whatever names.
pub(crate) fn check_distinct(first: &Path, second: &Path) -> Result<()> {
    let is_same = match (is_stdout(first), is_stdout(second)) {
        (false, false) => {
            matches!((destination(first), destination(second)), (Ok(a), Ok(b)) if a == b)
                || first.is_file() && identity(first) == identity(second)
        }
        (first, second) => first && second,
    };
    ensure!(!is_same, "{}: is named for two outputs; give each its own", second.display());
    Ok(())
}

pub(crate) fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        fill(&mut out)?;
        out.flush().with_context(|| failed(path))
    };
    if is_stream(path) {
        return fill(&File::options().append(true).open(path).with_context(|| failed(path))?);
    }
    let draft = Draft::new(path).with_context(|| failed(path))?;
    fill(draft.file())?;
    draft.publish().with_context(|| failed(path))
}

pub(crate) fn write_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    write(path, |out| out.write_all(bytes).with_context(|| failed(path)))
}

pub(crate) fn failed(path: &Path) -> String {
    format!("{}: cannot be written", path.display())
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

/// `-`, or a name such as `/dev/stdout` for the file or pipe that the shell has put there.
fn is_stdout(path: &Path) -> bool {
    let is_device = || fs::metadata(path).is_ok_and(|file| file.file_type().is_char_device());
    path == Path::new("-") || is_same_as(path, "/proc/self/fd/1") && !is_device()
}

/// A device, a pipe or a log of this process, which must be written to and not replaced.
pub(crate) fn is_stream(path: &Path) -> bool {
    path.exists() && !path.is_file() || is_same_as(path, "/proc/self/fd/2")
}

fn is_same_as(path: &Path, descriptor: &str) -> bool {
    identity(path).is_some_and(|file| Some(file) == identity(descriptor.as_ref()))
}
