//! The calls that the shim forwards: each turns pointers into Rust values, under the guard.
//!
//! # Safety
//! All rest on one promise. `plugin` came from [`create`], [`deserialize`] or [`clone`] and has not
//! been destroyed, and the other arguments are as TensorRT documents for the forwarded method.

use std::ffi::{c_char, c_void};
use std::ptr;

use dftops_core::operator::Operator;
use dftops_cuda::{Buffers, DevicePtr, StreamRef};

use crate::error::{Error, guarded};
use crate::fields::{self, Attributes};
use crate::plugin::Plugin;
use crate::shim::{
    self, DftopsExprBuilder, DftopsExprs, DftopsFields, DftopsPlugin, DftopsPluginApi,
    DftopsTensor, DftopsTensorRange, Symbols,
};

pub static API: DftopsPluginApi = DftopsPluginApi {
    create: Some(create),
    deserialize: Some(deserialize),
    clone: Some(clone),
    destroy: Some(destroy),
    saved_fields: Some(saved_fields),
    saved_bytes: Some(saved_bytes),
    description: Some(description),
    output_count: Some(output_count),
    output_dtypes: Some(output_dtypes),
    output_shapes: Some(output_shapes),
    supports_format: Some(supports_format),
    configure: Some(configure),
    workspace_bytes: Some(workspace_bytes),
    tactics: Some(tactics),
    set_tactic: Some(set_tactic),
    change_shape: Some(change_shape),
    enqueue: Some(enqueue),
};

type Handle = *const DftopsPlugin;

/// Runs `$body` on the plugin behind `$plugin`, under the guard and the module's promise.
macro_rules! with_plugin {
    ($plugin:ident, $on_failure:expr, $body:expr) => {{
        // SAFETY: the module's promise.
        unsafe {
            let $plugin = &*$plugin.cast::<Plugin>();
            guarded($plugin, $on_failure, || $body)
        }
    }};
}

fn into_handle(plugin: Plugin) -> *mut DftopsPlugin {
    Box::into_raw(Box::new(plugin)).cast()
}

/// Checks an array of inputs or outputs.
fn array<T>(
    what: &'static str,
    first: *const T,
    count: i32,
    needed: usize,
) -> Result<*mut [T], Error> {
    match usize::try_from(count) == Ok(needed) {
        true if first.is_null() => Err(Error::Null(what)),
        true => Ok(ptr::slice_from_raw_parts_mut(first.cast_mut(), needed)),
        false => Err(Error::Arity { what, needed, count }),
    }
}

/// The arrays that describe a layer's inputs and outputs.
fn arrays<T>(
    plugin: &Plugin,
    (inputs, input_count): (*const T, i32),
    (outputs, output_count): (*const T, i32),
) -> Result<[*mut [T]; 2], Error> {
    if plugin.takes_shape_input() && usize::try_from(input_count) == Ok(plugin.input_count() + 1) {
        return Err(Error::NoShapeInput);
    }
    Ok([
        array("input", inputs, input_count, plugin.input_count())?,
        array("output", outputs, output_count, plugin.output_count)?,
    ])
}

unsafe fn new_plugin(
    operator: *const c_char,
    layer: *const c_char,
    parse: impl FnOnce(Operator) -> Result<Attributes, Error>,
) -> *mut DftopsPlugin {
    // SAFETY: the module's promise.
    let (name, layer) = unsafe { (shim::text(operator), shim::text(layer)) };
    guarded(format_args!("{name} layer {layer:?}"), ptr::null_mut(), || {
        let operator = Operator::ALL.into_iter().find(|operator| operator.name() == name);
        let operator = operator.expect("creators are made from operators");
        Ok(into_handle(Plugin::new(layer.to_string(), parse(operator)?)))
    })
}

unsafe extern "C" fn create(
    operator: *const c_char,
    layer: *const c_char,
    fields: *const DftopsFields,
) -> *mut DftopsPlugin {
    // SAFETY: the module's promise.
    unsafe { new_plugin(operator, layer, |operator| fields::parse(operator, fields)) }
}

unsafe extern "C" fn deserialize(
    operator: *const c_char,
    layer: *const c_char,
    bytes: *const c_void,
    size: usize,
) -> *mut DftopsPlugin {
    // SAFETY: the module's promise.
    unsafe {
        let bytes = shim::slice(bytes.cast(), size);
        new_plugin(operator, layer, |operator| fields::parse_bytes(operator, bytes))
    }
}

unsafe extern "C" fn clone(plugin: Handle) -> *mut DftopsPlugin {
    with_plugin!(plugin, ptr::null_mut(), Ok(into_handle(plugin.duplicate())))
}

unsafe extern "C" fn destroy(plugin: *mut DftopsPlugin) {
    guarded("destroying a plugin", (), || {
        // SAFETY: the module's promise, and this is the plugin's last use.
        drop(unsafe { Box::from_raw(plugin.cast::<Plugin>()) });
        Ok(())
    });
}

unsafe extern "C" fn saved_fields(plugin: Handle) -> *const DftopsFields {
    with_plugin!(plugin, ptr::null(), Ok(plugin.saved_fields.collection()))
}

unsafe extern "C" fn saved_bytes(plugin: Handle, size: *mut usize) -> *const c_void {
    with_plugin!(plugin, ptr::null(), {
        size.write(plugin.saved_bytes.len());
        Ok(plugin.saved_bytes.as_ptr().cast())
    })
}

unsafe extern "C" fn description(plugin: Handle) -> *const c_char {
    with_plugin!(plugin, ptr::null(), Ok(plugin.description.as_ptr()))
}

unsafe extern "C" fn output_count(plugin: Handle) -> i32 {
    with_plugin!(plugin, -1, Ok(plugin.output_count as i32))
}

unsafe extern "C" fn output_dtypes(
    plugin: Handle,
    inputs: *const i32,
    input_count: i32,
    outputs: *mut i32,
    output_count: i32,
) -> i32 {
    with_plugin!(plugin, -1, {
        let [inputs, outputs] = arrays(plugin, (inputs, input_count), (outputs, output_count))?;
        // IPluginV2 cannot report a failure, so it is left the input's type.
        (*outputs).fill((&*inputs)[0]);
        (*outputs).fill(plugin.declare_dtypes(&*inputs)?);
        Ok(0)
    })
}

unsafe extern "C" fn output_shapes(
    plugin: Handle,
    inputs: *const DftopsExprs,
    input_count: i32,
    shape_inputs: *const DftopsExprs,
    shape_input_count: i32,
    outputs: *mut DftopsExprs,
    output_count: i32,
    builder: *mut DftopsExprBuilder,
) -> i32 {
    with_plugin!(plugin, -1, {
        let [inputs, outputs] = arrays(plugin, (inputs, input_count), (outputs, output_count))?;
        let shape_inputs = shim::slice(shape_inputs, shape_input_count);
        let shapes = plugin.output_shapes(&Symbols::new(builder), &*inputs, shape_inputs)?;
        (*outputs).copy_from_slice(&shapes);
        Ok(0)
    })
}

unsafe extern "C" fn supports_format(
    plugin: Handle,
    position: i32,
    first: *const DftopsTensor,
    candidate: *const DftopsTensor,
) -> bool {
    with_plugin!(plugin, false, Ok(plugin.supports_format(position as usize, &*first, &*candidate)))
}

unsafe extern "C" fn configure(
    plugin: Handle,
    inputs: *const DftopsTensorRange,
    input_count: i32,
    outputs: *const DftopsTensorRange,
    output_count: i32,
) -> i32 {
    with_plugin!(plugin, -1, {
        let [inputs, outputs] = arrays(plugin, (inputs, input_count), (outputs, output_count))?;
        plugin.configure(&*inputs, &*outputs).map(|()| 0)
    })
}

unsafe extern "C" fn workspace_bytes(
    plugin: Handle,
    inputs: *const DftopsTensorRange,
    input_count: i32,
    outputs: *const DftopsTensorRange,
    output_count: i32,
) -> usize {
    with_plugin!(plugin, 0, {
        let [inputs, outputs] = arrays(plugin, (inputs, input_count), (outputs, output_count))?;
        plugin.workspace_bytes(&*inputs, &*outputs)
    })
}

unsafe extern "C" fn tactics(plugin: Handle, out: *mut i32, capacity: i32) -> i32 {
    with_plugin!(plugin, -1, {
        let tactics = plugin.tactics();
        for (index, &tactic) in (0..capacity).zip(&tactics) {
            out.add(index as usize).write(tactic);
        }
        Ok(tactics.len() as i32)
    })
}

unsafe extern "C" fn set_tactic(plugin: Handle, tactic: i32) -> i32 {
    with_plugin!(plugin, -1, plugin.set_tactic(tactic).map(|()| 0))
}

unsafe extern "C" fn change_shape(
    plugin: Handle,
    inputs: *const DftopsTensor,
    input_count: i32,
    outputs: *const DftopsTensor,
    output_count: i32,
) -> i32 {
    with_plugin!(plugin, -1, {
        let [inputs, outputs] = arrays(plugin, (inputs, input_count), (outputs, output_count))?;
        plugin.change_shape(&*inputs, &*outputs).map(|()| 0)
    })
}

unsafe extern "C" fn enqueue(
    plugin: Handle,
    input_descriptions: *const DftopsTensor,
    output_descriptions: *const DftopsTensor,
    input_data: *const *const c_void,
    output_data: *const *mut c_void,
    workspace: *mut c_void,
    stream: *mut c_void,
) -> i32 {
    with_plugin!(plugin, -1, {
        let (input_count, output_count) = (plugin.input_count() as i32, plugin.output_count as i32);
        let [inputs, outputs] =
            arrays(plugin, (input_descriptions, input_count), (output_descriptions, output_count))?;
        let [input_data, output_data] =
            arrays(plugin, (input_data, input_count), (output_data.cast(), output_count))?;
        let (input_data, output_data) = (&(&*input_data)[..plugin.number_inputs()], &*output_data);
        let buffers = Buffers {
            input: DevicePtr::from_raw(input_data[0]),
            operand: input_data.get(1).map_or(DevicePtr::NULL, |&data| DevicePtr::from_raw(data)),
            output: DevicePtr::from_raw(output_data[0]),
            workspace: DevicePtr::from_raw(workspace),
        };
        plugin.enqueue(&*inputs, &*outputs, buffers, StreamRef::from_raw(stream)).map(|()| 0)
    })
}
