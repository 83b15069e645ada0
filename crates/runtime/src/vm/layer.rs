//! A product with constant weights and the steps around it, as one instruction on the CPU.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use dftops_kernel::cpu::{Fill, Finish};
use dftops_kernel::{Binary, Expr, Kernel, Launch, Strided, Target};

use crate::onnx_ops::{Attributes, convolution_geometry};
use crate::ops::{self, Product};
use crate::{DataType, Error, Tensor, fork};

/// It takes the product's input, and perhaps an addend.
#[derive(Clone)]
pub(super) struct Layer {
    pub form: Form,
    pub weights: Arc<Weights>,
    /// These are those of a [`Finish`].
    pub scale: Option<Vec<f32>>,
    pub shift: Option<Vec<f32>>,
    pub bounds: Option<[f32; 2]>,
    pub activation: Option<Kernel>,
    pub adds_last: bool,
    pub last_plan: LastPlan,
}

/// What a layer does with inputs of one shape.
struct Plan {
    input_shape: Vec<usize>,
    product: Product,
    output_shape: Vec<usize>,
    /// The activation, if the product can do it.
    launch: Option<Launch>,
}

/// Making a plan takes as long as a small layer, and most runs have the shapes of the one before.
#[derive(Default)]
pub(super) struct LastPlan(Mutex<Option<Arc<Plan>>>);

/// A copy of a layer may be changed, so it starts with no plan.
impl Clone for LastPlan {
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[derive(Clone)]
pub(super) enum Form {
    Matrix,
    Convolution {
        attributes: Attributes,
        is_transposed: bool,
        /// From a `Pad` before it: what it adds before and after each axis of the images.
        border: Option<(Fill, Vec<[usize; 2]>)>,
    },
}

/// They are packed on first use. By then the program that lent them is usually gone, so the two
/// forms of all the weights are never in memory together.
pub(super) struct Weights {
    pub layout: Strided,
    /// Whether they are for images with their channels last, where that suits them.
    pub wants_channels_last: AtomicBool,
    held: Mutex<Held>,
}

#[derive(Clone)]
enum Held {
    Plain(Tensor),
    Packed(Tensor),
}

impl Weights {
    pub fn new(tensor: Tensor) -> Self {
        let (layout, wants_channels_last) = (tensor.layout().clone(), AtomicBool::new(true));
        Self { layout, wants_channels_last, held: Mutex::new(Held::Plain(tensor)) }
    }

    /// Threads that come at once may each pack them, so that no lock is held for long.
    fn packed(&self, product: &Product) -> Result<Tensor, Error> {
        let held = fork::lock(&self.held).clone();
        match held {
            Held::Packed(packed) => Ok(packed),
            Held::Plain(plain) => {
                let packed = product.pack(&plain.converted(DataType::F32)?)?;
                *fork::lock(&self.held) = Held::Packed(packed.clone());
                Ok(packed)
            }
        }
    }
}

impl Layer {
    pub fn run(&self, input: &Tensor, addend: Option<&Tensor>) -> Result<Tensor, Error> {
        let dtype = self.weights.layout.dtype();
        if let Some(other) = addend.into_iter().chain([input]).find(|it| it.dtype() != dtype) {
            return Err(Error::DType { expected: dtype, got: other.dtype() });
        }
        let Plan { product, output_shape: shape, launch, .. } = &*self.plan(input)?;
        let packed = self.weights.packed(product)?;
        let input = input.converted(DataType::F32)?;
        let addend = addend.map(|addend| addend.converted(DataType::F32)).transpose()?;
        let in_order = addend.as_ref().filter(|it| it.shape() == shape).map(|addend| match product
            .is_channels_last()
        {
            true => addend.channels_moved_last()?.contiguous(),
            false => addend.contiguous(),
        });
        let in_order = in_order.transpose()?;

        // What cannot be done inside the product follows it, and so does all that comes after that.
        let late_addend = addend.as_ref().filter(|it| it.shape() != shape);
        let is_cut_short = late_addend.is_some() && !self.adds_last;
        let launch = launch.as_ref().filter(|_| !is_cut_short);
        let finish = Finish {
            scale: self.scale.as_deref(),
            shift: self.shift.as_deref(),
            addend: in_order.as_ref().map(ops::span),
            adds_last: self.adds_last,
            bounds: self.bounds.filter(|_| !is_cut_short),
            activation: launch,
        };
        let mut output = product.run(&input, &packed, finish, shape)?;
        if let Some(addend) = late_addend {
            let mut sum = Expr::input(0) + Expr::input(1);
            if let Some([low, high]) = self.bounds.filter(|_| is_cut_short) {
                sum = sum.binary(Binary::Max, f64::from(low)).binary(Binary::Min, f64::from(high));
            }
            output = ops::map_in_order("add", sum, &[&output, addend])?;
        }
        let output = output.converted(dtype)?;
        match self.activation.as_ref().filter(|_| launch.is_none()) {
            Some(activation) => ops::run_in_order(activation, &[&output], None),
            None => Ok(output),
        }
    }

    fn plan(&self, input: &Tensor) -> Result<Arc<Plan>, Error> {
        let last = fork::lock(&self.last_plan.0).clone();
        if let Some(plan) = last.filter(|plan| plan.input_shape == input.shape()) {
            return Ok(plan);
        }
        let ((product, output_shape), dtype) = (self.product(input)?, input.dtype());
        let dense = Strided::dense(dtype, &output_shape)?;
        let launch = self.activation.as_ref().map(|it| Launch::new(it, &[&dense], Target::Cpu));
        let launch =
            launch.transpose()?.filter(|it| [dtype, it.output().dtype()] == [DataType::F32; 2]);
        let plan =
            Arc::new(Plan { input_shape: input.shape().into(), product, output_shape, launch });
        *fork::lock(&self.last_plan.0) = Some(plan.clone());
        Ok(plan)
    }

    /// Of a convolution in `f32`, unless an activation or an addend changes that.
    pub fn rank_of_f32_images(&self) -> Option<usize> {
        let weights = &self.weights.layout;
        let suits =
            matches!(self.form, Form::Convolution { .. }) && weights.dtype() == DataType::F32;
        suits.then(|| weights.shape().len())
    }

    /// With the shape of its output.
    fn product(&self, input: &Tensor) -> Result<(Product, Vec<usize>), Error> {
        let weights = &self.weights.layout;
        let Form::Convolution { attributes, is_transposed, border } = &self.form else {
            let matrix = [weights.shape()[0], weights.shape()[1]];
            return match input.shape().split_last() {
                Some((&depth, rows)) if depth == matrix[0] => {
                    Ok((Product::Matrix(matrix), [rows, &[matrix[1]]].concat()))
                }
                _ => Err(invalid!("{input} cannot be multiplied by {weights}")),
            };
        };
        let mut geometry =
            convolution_geometry(attributes, *is_transposed, input.shape(), weights.shape())?;
        if let Some((fill, pads)) = border {
            if *fill != Fill::Zeros && input.shape()[2..].contains(&0) {
                return Err(invalid!("{input} is empty, so it has no elements to pad with"));
            }
            geometry.fill = *fill;
            geometry.slides.iter_mut().zip(pads).for_each(|(slide, &pads)| slide.pads = pads);
        }
        let shape = geometry.output_shape(input.layout(), weights)?;
        let product = geometry.packed_product(weights.shape());
        let product = product.ok_or_else(|| invalid!("the padding of {input} is too large"))?;
        let is_wanted = self.weights.wants_channels_last.load(Ordering::Relaxed);
        Ok((product.with_channels_last(is_wanted), shape))
    }
}
