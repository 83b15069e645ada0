//! What the host registers once: it offers the CPU as a device, and makes a provider per session.

use std::ffi::{c_char, c_void};
use std::ptr;

use ort_sys::{
    OrtApiBase, OrtEpDevice, OrtHardwareDevice, OrtHardwareDeviceType, OrtKeyValuePairs, OrtLogger,
    OrtSessionOptions, OrtStatusPtr,
};

use super::abi::{FactoryTable, ProviderApi, ProviderTable, VERSION};
use super::{Provider, name};
use crate::host::{Api, Failure, Options, function};

#[repr(C)]
struct Factory {
    table: FactoryTable,
    api: Api,
}

const TABLE: FactoryTable = FactoryTable {
    version: VERSION,
    name,
    vendor,
    supported_devices,
    create_provider,
    release_provider,
    vendor_id,
    provider_version,
    validate_compiled_model: None,
    create_allocator: None,
    release_allocator: None,
    create_data_transfer,
    is_stream_aware,
    create_stream: None,
    incompatibility_details: None,
    create_resource_importer: None,
    domain_count: None,
    domains: None,
};

/// `CreateEpFactories`
///
/// # Safety
/// The arguments are ONNX Runtime's.
pub unsafe fn create_factories(
    base: *const OrtApiBase,
    factories: *mut *mut c_void,
    room: usize,
    count: *mut usize,
) -> OrtStatusPtr {
    // SAFETY: the caller's word, and the room is checked.
    unsafe {
        Api::enter(base, VERSION, |api| {
            if room == 0 {
                return Err(Failure::invalid("there is no room for a factory"));
            }
            let factory = Factory { table: TABLE, api };
            factories.write(Box::into_raw(Box::new(factory)).cast());
            count.write(1);
            Ok(())
        })
    }
}

/// `ReleaseEpFactory`
///
/// # Safety
/// [`create_factories`] made it, and this is its last use.
pub unsafe fn release_factory(factory: *mut c_void) {
    // SAFETY: the caller's word.
    drop(unsafe { Box::from_raw(factory.cast::<Factory>()) });
}

/// # Safety
/// The host passed `table` back to one of the callbacks in [`TABLE`].
unsafe fn this<'a>(table: *mut FactoryTable) -> &'a Factory {
    // SAFETY: only a `Factory` holds those, at its start.
    unsafe { &*table.cast() }
}

extern "system" fn vendor(_: *const FactoryTable) -> *const c_char {
    c"dftops".as_ptr()
}

extern "system" fn vendor_id(_: *const FactoryTable) -> u32 {
    0
}

extern "system" fn provider_version(_: *const FactoryTable) -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

extern "system" fn is_stream_aware(_: *const FactoryTable) -> bool {
    false
}

unsafe extern "system" fn create_data_transfer(
    _: *mut FactoryTable,
    transfer: *mut *mut c_void,
) -> OrtStatusPtr {
    // SAFETY: the host gives the place. Tensors stay in its own memory, so there is nothing to move.
    unsafe { transfer.write(ptr::null_mut()) };
    OrtStatusPtr::default()
}

unsafe extern "system" fn supported_devices(
    table: *mut FactoryTable,
    hardware: *const *const OrtHardwareDevice,
    hardware_count: usize,
    devices: *mut *mut OrtEpDevice,
    room: usize,
    device_count: *mut usize,
) -> OrtStatusPtr {
    // SAFETY: the host gives arrays of these sizes, and takes over the device.
    unsafe {
        let api = this(table).api;
        api.guarded(|| {
            let cpu = (0..hardware_count).map(|at| hardware.add(at).read()).find(|&each| {
                function!(api, HardwareDevice_Type)(each)
                    == OrtHardwareDeviceType::OrtHardwareDeviceType_CPU
            });
            device_count.write(0);
            if let Some(cpu) = cpu.filter(|_| room > 0) {
                let create = ProviderApi::of(api).create_device;
                api.check(create(table, cpu, ptr::null(), ptr::null(), devices))?;
                device_count.write(1);
            }
            Ok(())
        })
    }
}

unsafe extern "system" fn create_provider(
    table: *mut FactoryTable,
    _: *const *const OrtHardwareDevice,
    _: *const *const OrtKeyValuePairs,
    _: usize,
    options: *const OrtSessionOptions,
    _: *const OrtLogger,
    provider: *mut *mut ProviderTable,
) -> OrtStatusPtr {
    // SAFETY: the host lends the options, gives the place, and passes the provider to `release_provider`.
    unsafe {
        let api = this(table).api;
        api.guarded(|| {
            let made = Provider::new(api, Options::copy(api, options, VERSION)?);
            provider.write(Box::into_raw(Box::new(made)).cast());
            Ok(())
        })
    }
}

unsafe extern "system" fn release_provider(_: *mut FactoryTable, provider: *mut ProviderTable) {
    // SAFETY: `create_provider` made it, and this is its last use.
    drop(unsafe { Box::from_raw(provider.cast::<Provider>()) });
}
