//! What the host-device passes share: analyses of launches and copies, and making new kernels.

mod conditions;
mod footprint;
mod host_function;
mod kernels;
mod launch;
mod launch_shape;
mod origins;
mod paths;
mod polynomial;
mod remarks;
mod trace;
mod uniform_values;

pub(crate) use footprint::{Footprint, KernelAccess, Root, Use};
pub(crate) use host_function::{HostFunction, Region};
pub(crate) use kernels::{callees_from, inherit_names};
pub(crate) use launch::{Launch, has_two_sides, launches_by_kernel, parameters_fit, split_before};
pub(crate) use remarks::{Decision, Obstacle};
pub(crate) use uniform_values::{UniformValues, compute_before, cost};
