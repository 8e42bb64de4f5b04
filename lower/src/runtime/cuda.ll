; The CUDA driver API. The driver is loaded on first use, so a program starts without one. A CUdeviceptr is held as a ptr.

@irc.cuda.once = internal global i32 0

@irc.cuda.library = internal global ptr null

@irc.cuda.context = internal global ptr null

; Null until all is ready.
@irc.cuda.module = internal global ptr null

; Why it is not.
@irc.cuda.problem = internal global [1024 x i8] zeroinitializer

; Stands in for a function that the driver lacks: CUDA_ERROR_NOT_SUPPORTED.
define internal i32 @irc.cuda.unsupported() #0 {
  ret i32 801
}

define internal ptr @irc.cuda.function(ptr %name) #0 {
  %library = load ptr, ptr @irc.cuda.library
  %found = call ptr @dlsym(ptr %library, ptr %name)
  %is_missing = icmp eq ptr %found, null
  %function = select i1 %is_missing, ptr @irc.cuda.unsupported, ptr %found
  ret ptr %function
}

; Turns a CUresult into null or the name of a throw.
define internal ptr @irc.cuda.check(i32 %status, ptr %doing) #0 {
  %text = alloca ptr
  %failed = icmp ne i32 %status, 0
  br i1 %failed, label %explain, label %done
explain:
  store ptr null, ptr %text
  %describe = call ptr @irc.cuda.function(ptr $"cuGetErrorString")
  call i32 %describe(i32 %status, ptr %text)
  %given = load ptr, ptr %text
  %is_unknown = icmp eq ptr %given, null
  %reason = select i1 %is_unknown, ptr $"unknown error", ptr %given
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr @irc_detail, i64 1024, ptr $"%s: %s (CUDA error %d)",
    ptr %doing, ptr %reason, i32 %status)
  %is_memory = icmp eq i32 %status, 2
  %name = select i1 %is_memory, ptr $"OutOfMemory", ptr $"DeviceError"
  ret ptr %name
done:
  ret ptr null
}

define internal i1 @irc.cuda.succeeded(i32 %status, ptr %doing) #0 {
  %problem = call ptr @irc.cuda.check(i32 %status, ptr %doing)
  %succeeded = icmp eq ptr %problem, null
  ret i1 %succeeded
}

define internal void @irc.cuda.start() #0 {
  %device = alloca i32
  %module = alloca ptr
  %library = call ptr @dlopen(ptr $"libcuda.so.1", i32 2)
  store ptr %library, ptr @irc.cuda.library
  %is_missing = icmp eq ptr %library, null
  br i1 %is_missing, label %no_driver, label %initialize
no_driver:
  %cause = call ptr @dlerror()
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr @irc_detail, i64 1024,
    ptr $"there is no CUDA driver (%s); install NVIDIA's driver, or use --device cpu", ptr %cause)
  br label %fail
initialize:
  %init = call ptr @irc.cuda.function(ptr $"cuInit")
  %init_status = call i32 %init(i32 0)
  %initialized = call i1 @irc.cuda.succeeded(i32 %init_status, ptr $"the CUDA driver finds no GPU that it can use")
  br i1 %initialized, label %choose, label %fail
choose:
  %get = call ptr @irc.cuda.function(ptr $"cuDeviceGet")
  %get_status = call i32 %get(ptr %device, i32 0)
  %chosen = call i1 @irc.cuda.succeeded(i32 %get_status, ptr $"the CUDA driver finds no GPU that it can use")
  br i1 %chosen, label %open, label %fail
open:
  %ordinal = load i32, ptr %device
  %retain = call ptr @irc.cuda.function(ptr $"cuDevicePrimaryCtxRetain")
  %retain_status = call i32 %retain(ptr @irc.cuda.context, i32 %ordinal)
  %opened = call i1 @irc.cuda.succeeded(i32 %retain_status, ptr $"cannot open the GPU")
  br i1 %opened, label %bind, label %fail
bind:
  %bind_problem = call ptr @irc.cuda.bind()
  %bound = icmp eq ptr %bind_problem, null
  br i1 %bound, label %load, label %fail
load:
  %load_data = call ptr @irc.cuda.function(ptr $"cuModuleLoadData")
  %load_status = call i32 %load_data(ptr %module, ptr @irc_device_image)
  %loaded = call i1 @irc.cuda.succeeded(i32 %load_status, ptr $"the CUDA driver does not accept the kernels")
  br i1 %loaded, label %ready, label %fail
ready:
  %handle = load ptr, ptr %module
  store ptr %handle, ptr @irc.cuda.module
  ret void
fail:
  call void @llvm.memcpy.p0.p0.i64(ptr @irc.cuda.problem, ptr @irc_detail, i64 1024, i1 false)
  ret void
}

define internal ptr @irc.cuda.bind() #0 {
  %context = load ptr, ptr @irc.cuda.context
  %set_current = call ptr @irc.cuda.function(ptr $"cuCtxSetCurrent")
  %status = call i32 %set_current(ptr %context)
  %problem = call ptr @irc.cuda.check(i32 %status, ptr $"cannot use the GPU from this thread")
  ret ptr %problem
}

; Comes before every use of the driver, from whichever thread.
define internal ptr @irc.cuda.enter() #0 {
  call i32 @pthread_once(ptr @irc.cuda.once, ptr @irc.cuda.start)
  %module = load ptr, ptr @irc.cuda.module
  %failed = icmp eq ptr %module, null
  br i1 %failed, label %fail, label %bind
fail:
  call void @llvm.memcpy.p0.p0.i64(ptr @irc_detail, ptr @irc.cuda.problem, i64 1024, i1 false)
  ret ptr $"DeviceError"
bind:
  %problem = call ptr @irc.cuda.bind()
  ret ptr %problem
}

define internal ptr @irc_device_alloc(ptr %result, i64 %bytes) #0 {
  %problem = call ptr @irc.cuda.enter()
  %entered = icmp eq ptr %problem, null
  br i1 %entered, label %allocate, label %fail
allocate:
  %function = call ptr @irc.cuda.function(ptr $"cuMemAlloc_v2")
  %status = call i32 %function(ptr %result, i64 %bytes)
  %outcome = call ptr @irc.cuda.check(i32 %status, ptr $"cannot allocate device memory")
  ret ptr %outcome
fail:
  ret ptr %problem
}

define internal ptr @irc_device_free(ptr %memory) #0 {
  %problem = call ptr @irc.cuda.enter()
  %entered = icmp eq ptr %problem, null
  %is_real = icmp ne ptr %memory, null
  %proceeds = and i1 %entered, %is_real
  br i1 %proceeds, label %release, label %done
release:
  %function = call ptr @irc.cuda.function(ptr $"cuMemFree_v2")
  %status = call i32 %function(ptr %memory)
  %outcome = call ptr @irc.cuda.check(i32 %status, ptr $"cannot free device memory")
  ret ptr %outcome
done:
  ret ptr %problem
}

define internal ptr @irc.cuda.copy(ptr %name, ptr %doing, ptr %to, ptr %from, i64 %bytes) #0 {
  %problem = call ptr @irc.cuda.enter()
  %entered = icmp eq ptr %problem, null
  %is_real = icmp ne i64 %bytes, 0
  %proceeds = and i1 %entered, %is_real
  br i1 %proceeds, label %copy, label %done
copy:
  %function = call ptr @irc.cuda.function(ptr %name)
  %status = call i32 %function(ptr %to, ptr %from, i64 %bytes)
  %outcome = call ptr @irc.cuda.check(i32 %status, ptr %doing)
  ret ptr %outcome
done:
  ret ptr %problem
}

define internal ptr @irc_to_device(ptr %to, ptr %from, i64 %bytes) #0 {
  %problem = call ptr @irc.cuda.copy(ptr $"cuMemcpyHtoD_v2", ptr $"cannot copy to the device", ptr %to, ptr %from, i64 %bytes)
  ret ptr %problem
}

define internal ptr @irc_to_host(ptr %to, ptr %from, i64 %bytes) #0 {
  %problem = call ptr @irc.cuda.copy(ptr $"cuMemcpyDtoH_v2", ptr $"cannot copy to the host", ptr %to, ptr %from, i64 %bytes)
  ret ptr %problem
}

; Gives null if the variable cannot be found.
define internal ptr @irc_device_variable(ptr %symbol) #0 {
  %address = alloca ptr
  %size = alloca i64
  store ptr null, ptr %address
  %problem = call ptr @irc.cuda.enter()
  %entered = icmp eq ptr %problem, null
  br i1 %entered, label %find, label %done
find:
  %module = load ptr, ptr @irc.cuda.module
  %function = call ptr @irc.cuda.function(ptr $"cuModuleGetGlobal_v2")
  call i32 %function(ptr %address, ptr %size, ptr %module, ptr %symbol)
  br label %done
done:
  %found = load ptr, ptr %address
  ret ptr %found
}

define internal ptr @irc_device_run(ptr %symbol, ptr %sizes, ptr %pointers) #0 {
entry:
  %handle = alloca ptr
  %enter_problem = call ptr @irc.cuda.enter()
  %entered = icmp eq ptr %enter_problem, null
  br i1 %entered, label %find, label %done
find:
  %module = load ptr, ptr @irc.cuda.module
  %get_function = call ptr @irc.cuda.function(ptr $"cuModuleGetFunction")
  %find_status = call i32 %get_function(ptr %handle, ptr %module, ptr %symbol)
  %find_problem = call ptr @irc.cuda.check(i32 %find_status, ptr $"cannot find the kernel")
  %found = icmp eq ptr %find_problem, null
  br i1 %found, label %launch, label %done
launch:
  %kernel = load ptr, ptr %handle
  %wide = load <7 x i64>, ptr %sizes, align 8
  %narrow = trunc <7 x i64> %wide to <7 x i32>
  %grid_x = extractelement <7 x i32> %narrow, i32 0
  %grid_y = extractelement <7 x i32> %narrow, i32 1
  %grid_z = extractelement <7 x i32> %narrow, i32 2
  %block_x = extractelement <7 x i32> %narrow, i32 3
  %block_y = extractelement <7 x i32> %narrow, i32 4
  %block_z = extractelement <7 x i32> %narrow, i32 5
  %shared = extractelement <7 x i32> %narrow, i32 6
  ; What the host has printed comes before what the kernel prints.
  call i32 @fflush(ptr null)
  %launch_kernel = call ptr @irc.cuda.function(ptr $"cuLaunchKernel")
  %launch_status = call i32 %launch_kernel(ptr %kernel, i32 %grid_x, i32 %grid_y, i32 %grid_z,
    i32 %block_x, i32 %block_y, i32 %block_z, i32 %shared, ptr null, ptr %pointers, ptr null)
  %launched = call i1 @irc.cuda.succeeded(i32 %launch_status, ptr $"the GPU cannot launch the kernel")
  br i1 %launched, label %wait, label %done
wait:
  %synchronize = call ptr @irc.cuda.function(ptr $"cuCtxSynchronize")
  %wait_status = call i32 %synchronize()
  %wait_problem = call ptr @irc.cuda.check(i32 %wait_status, ptr $"the kernel failed on the GPU")
  br label %done
done:
  %problem = phi ptr [ %enter_problem, %entry ], [ %find_problem, %find ], [ $"LaunchError", %launch ], [ %wait_problem, %wait ]
  ret ptr %problem
}
