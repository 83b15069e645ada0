//! `dftops check`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use dftops_runtime::{Device, Named, Program, Tensor, Vm};

use crate::compare::compare;
use crate::device::DeviceOption;
use crate::{Status, files};

const MODEL: &str = "model.onnx";

#[derive(Args)]
pub struct Options {
    /// A case in ONNX's backend test layout (model.onnx, test_data_set_N/input_K.pb and
    /// output_K.pb), or a folder of cases
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    device: DeviceOption,
}

pub fn check(options: &Options) -> Result<Status> {
    let cases: Vec<_> =
        options.folders.iter().map(|folder| cases_in(folder)).collect::<Result<_>>()?;
    let device = options.device.open()?;
    let (mut right, mut wrong, mut unusable) = (0, 0, 0);
    for case in cases.concat() {
        match check_case(&case, &device) {
            Ok(true) => right += 1,
            Ok(false) => wrong += 1,
            Err(error) => {
                log::error!("{error:#}");
                unusable += 1;
            }
        }
    }
    say!("cases   {right} right, {wrong} wrong, {unusable} could not be run");
    Ok(match (wrong, unusable) {
        (0, 0) => Status::Good,
        (0, _) => Status::BadInput,
        _ => Status::WrongResult,
    })
}

fn cases_in(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.join(MODEL).exists() {
        return Ok(vec![folder.into()]);
    }
    // One that has lost its model is still a case, and fails.
    let has_data = |child: &Path| children(child, is_data_set).is_ok_and(|sets| !sets.is_empty());
    let cases = children(folder, |child| child.join(MODEL).exists() || has_data(child))?;
    ensure!(
        !cases.is_empty(),
        "{}: there is no {MODEL} in it, or in its folders",
        folder.display()
    );
    Ok(cases)
}

fn children(folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut paths: Vec<_> =
        entries.with_context(|| files::name(folder))?.iter().map(fs::DirEntry::path).collect();
    paths.retain(|path| is_wanted(path));
    paths.sort();
    Ok(paths)
}

fn is_named(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

fn is_data_set(path: &Path) -> bool {
    is_named(path, "test_data_set_")
}

fn check_case(case: &Path, device: &Device) -> Result<bool> {
    let program = files::read_model(&case.join(MODEL))?;
    let data_sets = children(case, is_data_set)?;
    ensure!(!data_sets.is_empty(), "{}: there is no test_data_set_N folder", case.display());
    ensure!(!program.outputs.is_empty(), "{}: the model has no output to compare", case.display());
    let vm = Vm::new(&program, device).with_context(|| files::name(&case.join(MODEL)))?;
    let verdicts: Vec<_> = data_sets.iter().map(|set| check_data_set(&program, &vm, set)).collect();
    // A wrong result stands, even beside a data set that cannot be run.
    if verdicts.iter().any(|verdict| matches!(verdict, Ok(false))) {
        verdicts.into_iter().filter_map(Result::err).for_each(|error| log::error!("{error:#}"));
        return Ok(false);
    }
    verdicts.into_iter().try_fold(true, |_, verdict| verdict)
}

fn check_data_set(program: &Program, vm: &Vm, data_set: &Path) -> Result<bool> {
    let inputs = assign_inputs(program, read_side(data_set, "input_")?);
    let expected = assign(&program.outputs, read_side(data_set, "output_")?, "output");
    let in_set = || files::name(data_set);
    let (inputs, expected) = (inputs.with_context(in_set)?, expected.with_context(in_set)?);
    let outputs = vm.run(&inputs).with_context(in_set)?;

    let mut are_right = true;
    for (got, (name, expected)) in outputs.iter().zip(&expected) {
        let subject = format!("{}, {}", data_set.display(), name.escape_debug());
        are_right &= compare(&subject, got, expected, 1.0)?;
    }
    Ok(are_right)
}

/// Tensors in order, each with its name.
type Listed = Vec<(String, Tensor)>;

/// All the files `{prefix}K.pb`. A gap in their numbers is an error.
fn read_side(data_set: &Path, prefix: &str) -> Result<Listed> {
    let is_ours = |path: &Path| is_named(path, prefix) && files::extension(path) == "pb";
    let positions = 0..children(data_set, is_ours)?.len();
    positions.map(|at| files::read_proto(&data_set.join(format!("{prefix}{at}.pb")))).collect()
}

/// A case may also give the inputs that have a default: all of them, or any by name.
fn assign_inputs(program: &Program, given: Listed) -> Result<Named> {
    let is_required = |name| program.required_inputs().any(|input| input.name == name);
    let gives_all = given.len() == program.inputs.len();
    let has_more = given.len() > program.required_inputs().count();
    let is_given = |name| gives_all || (has_more && given.iter().any(|(it, _)| it == name));
    let names = program.inputs.iter().map(|input| input.name.as_str());
    let names: Vec<_> =
        names.filter(|&name| is_required(name) || is_given(name)).map(String::from).collect();
    Ok(assign(&names, given, "input")?.into_iter().collect())
}

/// A tensor for each of `names`: by the files' own names if they are just these, and else in order.
fn assign(names: &[String], given: Listed, side: &str) -> Result<Listed> {
    ensure!(
        given.len() == names.len(),
        "it has {} {side}_K.pb file(s), but the model's {side}s are {names:?}",
        given.len()
    );
    let only = |name: &String| match &given.iter().filter(|it| it.0 == *name).collect::<Vec<_>>()[..]
    {
        [only] if names.iter().filter(|it| *it == name).count() == 1 => Some((*only).clone()),
        _ => None,
    };
    let by_name: Option<Listed> = names.iter().map(only).collect();
    let in_order = || names.iter().cloned().zip(given.into_iter().map(|it| it.1)).collect();
    Ok(by_name.unwrap_or_else(in_order))
}
