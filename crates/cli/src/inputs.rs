//! `--input`

use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use dftops_runtime::{Input, Named, Program, Tensor};
use dftops_tensor_files::numpy::{Array, Npz};

use crate::files::{self, Arrays};

pub fn read(program: &Program, sources: &[Source]) -> Result<Named> {
    let mut inputs = Named::new();
    for source in sources {
        for (input, array) in source.read(program)? {
            let earlier = inputs.insert(
                input.name.clone(),
                suit(program, input, array).with_context(|| files::name(source.path))?,
            );
            ensure!(earlier.is_none(), "input {:?} is given twice", input.name);
        }
    }
    Ok(inputs)
}

/// One `--input`.
pub struct Source<'a> {
    pub path: &'a Path,
    /// The one that `NAME=` chose.
    input: Option<&'a Input>,
}

impl<'a> Source<'a> {
    pub fn parse_all(program: &'a Program, arguments: &'a [OsString]) -> Result<Vec<Self>> {
        arguments.iter().map(|argument| Self::parse(program, argument)).collect()
    }

    fn parse(program: &'a Program, argument: &'a OsStr) -> Result<Self> {
        // Names and paths may both hold "=", so the model's names decide.
        let named = program.inputs.iter().filter_map(|input| {
            let path =
                argument.as_bytes().strip_prefix(input.name.as_bytes())?.strip_prefix(b"=")?;
            Some((input, Path::new(OsStr::from_bytes(path))))
        });
        if let Some((input, path)) = named.max_by_key(|(input, _)| input.name.len()) {
            return Ok(Self { path, input: Some(input) });
        }
        let path = Path::new(argument);
        if let Some((name, _)) =
            argument.to_string_lossy().split_once('=').filter(|_| !path.exists())
        {
            bail!("the model has no input {name:?}; its inputs are {:?}", input_names(program));
        }
        Ok(Self { path, input: None })
    }

    fn read(&self, program: &'a Program) -> Result<Vec<(&'a Input, Array)>> {
        let (path, required) = (self.path, program.required_inputs().collect::<Vec<_>>());
        match (files::read_arrays(path)?, self.input, &required[..]) {
            (Arrays::One(array), Some(input), _) | (Arrays::One(array), None, &[input]) => {
                Ok(vec![(input, array)])
            }
            (Arrays::One(_), None, _) => {
                let names = input_names(program);
                bail!("say which of {names:?} it is: --input NAME={}", path.display())
            }
            (Arrays::Keyed(archive), None, _) => {
                read_archive(program, archive, path).with_context(|| files::name(path))
            }
            (Arrays::Keyed(_), Some(_), _) => bail!(
                "{}: the keys of an .npz file name the inputs, so give it without NAME=; that is for \
                 .npy and .pb files",
                path.display()
            ),
        }
    }
}

fn input_names(program: &Program) -> Vec<&String> {
    program.inputs.iter().map(|input| &input.name).collect()
}

fn read_archive<'a>(
    program: &'a Program,
    mut archive: Npz<impl Read + Seek>,
    path: &Path,
) -> Result<Vec<(&'a Input, Array)>> {
    let (keys, names) = (archive.names(), input_names(program));
    let unused: Vec<_> = keys.iter().filter(|key| !names.contains(key)).collect();
    ensure!(
        unused.len() < keys.len(),
        "its keys are {keys:?}, but the model's inputs are {names:?}"
    );
    if !unused.is_empty() {
        log::info!("{}: the model has no use for {unused:?}", path.display());
    }
    let held = program.inputs.iter().filter(|input| keys.contains(&input.name));
    held.map(|input| Ok((input, archive.read(&input.name)?))).collect()
}

fn suit(
    program: &Program,
    input: &Input,
    Array { mut tensor, is_complex }: Array,
) -> Result<Tensor> {
    let must_be_real = program.is_read_by(&input.name, "com.microsoft.Rfft");
    ensure!(
        !(is_complex && must_be_real),
        "input {:?} goes to Rfft, so it must be real, but is complex",
        input.name
    );
    if tensor.dtype() != input.dtype && tensor.dtype().is_float() && input.dtype.is_float() {
        log::info!(
            "input {:?} is converted from {} to {}",
            input.name,
            tensor.dtype(),
            input.dtype
        );
        let converted = tensor.converted(input.dtype)?;
        let mut pairs = tensor.values()?.zip(converted.values()?);
        if let Some((value, _)) = pairs.find(|(old, new)| old.is_finite() && !new.is_finite()) {
            bail!("input {:?} is {}, which cannot hold {value:e}", input.name, input.dtype);
        }
        tensor = converted;
    }
    input.check(&tensor)?;
    Ok(tensor)
}
