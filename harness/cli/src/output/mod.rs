//! Where results go. A file appears whole or not at all, and never in place of an input.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tempfile::NamedTempFile;
use unheap_report::{Document, Report};
use unheap_trace::Trace;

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
            let is_repeated = outputs.0[..index].iter().any(|&(earlier, _)| earlier == path);
            ensure!(
                !is_repeated,
                "{}: is named for two outputs; give each its own",
                path.display()
            );
            if !is_stdout(path) {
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
        self.deliver_as(result, &result.document())
    }

    pub(crate) fn deliver_as(&self, result: &R, document: &Document) -> Result<()> {
        let printed = self.0.iter().find(|(path, _)| is_stdout(path));
        let printed = print(&printed.map_or_else(|| document.terminal(), |(_, form)| form(result)));
        printed.and(self.save(result, |path| !is_stdout(path)))
    }

    /// Writes the forms that can be replaced by later ones.
    pub(crate) fn save_files(&self, result: &R) -> Result<()> {
        self.save(result, |path| !is_stdout(path) && !is_stream(path))
    }

    fn save(&self, result: &R, is_wanted: fn(&Path) -> bool) -> Result<()> {
        let saved = self.0.iter().filter(|(path, _)| is_wanted(path)).map(|&(path, form)| {
            write(path, |out| out.write_all(form(result).as_bytes()).with_context(|| failed(path)))
        });
        saved.collect::<Vec<_>>().into_iter().collect()
    }
}

/// Where a trace is to be saved, in the format that the name's ending gives.
pub(crate) struct TraceFile<'a> {
    path: &'a Path,
    as_csv: bool,
}

impl<'a> TraceFile<'a> {
    /// Checks the name and the destination now.
    pub(crate) fn new(path: &'a Path, inputs: &[String]) -> Result<Self> {
        let as_csv = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
            Some(ending) if ending == "csv" => true,
            Some(ending) if ending == "uht" => false,
            _ => bail!("{}: names no format; end the name in .uht or .csv", path.display()),
        };
        check(path, inputs)?;
        Ok(Self { path, as_csv })
    }

    pub(crate) fn write(&self, trace: &mut Trace) -> Result<()> {
        write(self.path, |out| {
            let written = if self.as_csv { trace.write_csv(out) } else { trace.write_uht(out) };
            written.map_err(|error| match error.write_error() {
                Some(cause) => anyhow!("{}: {cause}", failed(self.path)),
                None => error.into(),
            })
        })
    }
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
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    if path.is_file() && inputs.iter().any(|input| identity(input.as_ref()) == identity(path)) {
        bail!("{}: is also an input; write to another file", path.display());
    }
    ensure!(!path.is_dir(), "{}: is a folder; name a file", path.display());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    ensure!(
        folder.is_none_or(Path::exists),
        "{}: there is no such folder; make it first",
        failed(path)
    );
    if !is_stream(path) {
        temporary_for(path).with_context(|| failed(path))?;
    }
    Ok(())
}

pub(crate) fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        fill(&mut out)?;
        out.flush().with_context(|| failed(path))
    };
    if is_stream(path) {
        return fill(&File::create(path).with_context(|| failed(path))?);
    }
    let (temporary, target) = temporary_for(path).with_context(|| failed(path))?;
    fill(temporary.as_file())?;
    temporary.as_file().sync_all().with_context(|| failed(path))?;
    temporary.persist(target).map(drop).map_err(io::Error::from).with_context(|| failed(path))
}

pub(crate) fn failed(path: &Path) -> String {
    format!("{}: cannot be written", path.display())
}

/// A new file beside the one that a path leads to, and that one's own path.
fn temporary_for(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().unwrap_or(&target);
    let mut builder = tempfile::Builder::new();
    let temporary = builder.prefix(".unheap-").permissions(Permissions::from_mode(0o666));
    // The crate's error would name the temporary file, which the user has never heard of.
    Ok((temporary.tempfile_in(folder).map_err(|error| error.kind())?, target))
}

fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

/// A device or a pipe, which must be written to and not replaced.
pub(crate) fn is_stream(path: &Path) -> bool {
    path.exists() && !path.is_file()
}
