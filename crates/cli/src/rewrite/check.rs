//! `dftops rewrite --check`

use anyhow::{Context, Result, anyhow, bail, ensure};
use dftops_files::Folder;
use dftops_import::check::{self, Event, Given};
use dftops_onnx::proto::ModelProto;
use dftops_runtime::{Len, Named, ShapeText};

use crate::compare::compare;

/// Both sides round here.
const SLACK: f64 = 10.0;
const NO_SHAPE_FITS: &str = "the models run on none of the shapes tried";

/// A value's name, and the shape to give it.
pub type Shape = (String, Vec<usize>);

pub fn parse_shape(text: &str) -> Result<Shape> {
    let (name, lens) = text.rsplit_once('=').context("write it as NAME=2x3x64x64")?;
    Ok((name.into(), lens.split('x').map(str::parse).collect::<Result<_, _>>()?))
}

/// Whether each rewritten region gives what the original does.
pub fn agree(
    original: ModelProto,
    rewritten: &ModelProto,
    folder: &Folder,
    inputs: Named,
    shapes: &[Shape],
) -> Result<bool> {
    shapes.iter().try_for_each(|shape| check_fits(&original, shape))?;
    let (given, mut verdicts) =
        (Given { inputs, shapes: shapes.iter().cloned().collect() }, Vec::new());
    let unchecked =
        check::compare_regions(original, rewritten, Some(folder), &given, |event| match event {
            Event::Input { name, shown } => say!("input   {}: {shown}", name.escape_debug()),
            Event::Compared { name, from, got, expected } => {
                let subject = format!("{}, from {from}", name.escape_debug());
                verdicts.push(compare(&subject, got, expected, SLACK));
            }
            Event::OnlyOriginalRuns { name, from, error } => {
                let causes = anyhow::Chain::new(error).map(ToString::to_string).collect::<Vec<_>>();
                log::warn!("only the original makes {name:?} from {from}: {}", causes.join(": "));
            }
        })?;
    if verdicts.into_iter().collect::<Result<Vec<_>>>()?.contains(&false) {
        return Ok(false);
    }
    let Some(first) = unchecked.into_iter().next() else { return Ok(true) };
    match first.error {
        Some(error) => Err(anyhow!(error).context(format!(
            "{NO_SHAPE_FITS} as far as {:?}; give --input, or --shape for an input or a value before it",
            first.name
        ))),
        None => bail!("{:?} was all zeros, NaN or infinite in every run; give --input", first.name),
    }
}

pub fn check_fits(model: &ModelProto, (name, lens): &Shape) -> Result<()> {
    ensure!(check::has_value(model, name), "--shape: the model has no input or value {name:?}");
    let input = check::interface(model).inputs.into_iter().find(|input| input.name == *name);
    let Some(declared) = input.and_then(|input| input.shape) else { return Ok(()) };
    let fits = |(declared, &len): (&Len, &usize)| [Len::Free, Len::Fixed(len)].contains(declared);
    ensure!(
        declared.len() == lens.len() && declared.iter().zip(lens).all(fits),
        "{NO_SHAPE_FITS}: input {name:?} must be {}, not {}",
        ShapeText(&declared),
        ShapeText(lens)
    );
    Ok(())
}
