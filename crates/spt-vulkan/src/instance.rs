//! The loader, and validation.

use crate::error::During;
use ash::ext::{debug_utils, validation_features};
use ash::{Entry, khr, vk};
use spt_gpu::{GpuError, has_gpu};
use std::ffi::{CStr, c_void};

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// Takes each warning and error of the validation layer, on any thread. It must not panic.
pub type ValidationSink = Box<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Instance {
    pub api: ash::Instance,
    messenger: Option<(debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
    /// Boxed again so that the layer has a thin pointer that does not move.
    _sink: Option<Box<ValidationSink>>,
    /// Keeps the loader open, unless the instance is an application's.
    entry: Option<Entry>,
}

/// Whether Linux shows no GPU, and no driver is named. Asking Vulkan would load every software driver, which is slow
/// and large.
pub(crate) fn surely_has_no_gpu() -> bool {
    let names_a_driver =
        ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].iter().any(|name| std::env::var_os(name).is_some());
    cfg!(target_os = "linux") && !has_gpu() && !names_a_driver
}

unsafe extern "system" fn forward_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    sink: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer to a sink that outlives the instance.
    let (message, sink) = unsafe { ((*data).message_as_c_str(), &*sink.cast::<ValidationSink>()) };
    sink(&message.unwrap_or_default().to_string_lossy());
    vk::FALSE
}

impl Instance {
    pub fn new(sink: Option<ValidationSink>) -> Result<Self, GpuError> {
        // SAFETY: the system's loader is trusted to be one, and stays open for as long as the instance lives.
        let entry = unsafe { Entry::load() }
            .map_err(|error| GpuError::Unavailable(format!("the Vulkan loader did not open ({error})")))?;
        // SAFETY: this call has no preconditions.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) }.unwrap_or_default();
        let application = vk::ApplicationInfo::default().engine_name(c"spt").api_version(vk::API_VERSION_1_1);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        let mut layers = Vec::new();
        let mut extensions = Vec::new();
        // Drivers that sit on top of another API are listed only on request.
        if offered
            .iter()
            .any(|found| found.extension_name_as_c_str() == Ok(khr::portability_enumeration::NAME))
        {
            extensions.push(khr::portability_enumeration::NAME.as_ptr());
            info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
        }

        let sink = sink.map(Box::new);
        let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut features = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        if sink.is_some() {
            layers.push(VALIDATION_LAYER.as_ptr());
            extensions.extend([debug_utils::NAME.as_ptr(), validation_features::NAME.as_ptr()]);
            info = info.push_next(&mut features);
        }
        let info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions);
        // SAFETY: all that `info` points to outlives the call.
        let api = match unsafe { entry.create_instance(&info, None) } {
            Err(vk::Result::ERROR_LAYER_NOT_PRESENT) => Err(GpuError::NoValidationLayer),
            Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => {
                Err(GpuError::Unavailable("no Vulkan driver is installed".into()))
            }
            other => other.during("starting"),
        }?;

        let listener = sink.as_deref().map(|sink| {
            use vk::{DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Type};
            let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
                .message_severity(Severity::WARNING | Severity::ERROR)
                .message_type(Type::VALIDATION | Type::PERFORMANCE)
                .pfn_user_callback(Some(forward_message))
                .user_data(std::ptr::from_ref(sink).cast_mut().cast());
            (debug_utils::Instance::new(&entry, &api), info)
        });
        let mut instance = Self { api, messenger: None, _sink: sink, entry: Some(entry) };
        if let Some((utils, info)) = listener {
            // SAFETY: the extension is enabled, and the sink is dropped after the messenger.
            let messenger =
                unsafe { utils.create_debug_utils_messenger(&info, None) }.during("starting validation")?;
            instance.messenger = Some((utils, messenger));
        }
        Ok(instance)
    }

    /// An application's instance, which is not destroyed with this.
    pub fn borrowed(api: ash::Instance) -> Self {
        Self { api, messenger: None, _sink: None, entry: None }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some((utils, messenger)) = &self.messenger {
            // SAFETY: it is this instance's, and is destroyed once.
            unsafe { utils.destroy_debug_utils_messenger(*messenger, None) };
        }
        if self.entry.is_some() {
            // SAFETY: every device holds this instance alive, so none is left.
            unsafe { self.api.destroy_instance(None) };
        }
    }
}
