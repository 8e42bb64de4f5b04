; What launching means on every device. A function that can fail returns null or the name of what to throw, and explains
; itself in @irc_detail.

; Its name; on the cpu its block's function, else its symbol; its %irc.param rows; on the cpu the number of threads from
; which it is spread over the cores, else the number of rows.
%irc.kernel = type { ptr, ptr, ptr, i64 }

; The site of a throw, or 0; the thread; and its block.
%irc.failure = type { i64, [3 x i64], [3 x i64] }

@irc_detail = weak thread_local global [1024 x i8] zeroinitializer
define weak ptr @irc_device_detail() #0 {
  ret ptr @irc_detail
}

; The sizes are those of the grid, those of the block, and the bytes of shared memory that the launch adds. The limits
; are those of `Geometry`.
define internal ptr @irc.launch(ptr %kernel, ptr %sizes, ptr %params) noinline #0 {
  %failure = alloca %irc.failure
  %wanted = load <7 x i64>, ptr %sizes, align 8
  %excess = icmp ugt <7 x i64> %wanted, <i64 2147483647, i64 65535, i64 65535, i64 1024, i64 1024, i64 64, i64 49152>
  %excesses = bitcast <7 x i1> %excess to i7
  %x = extractelement <7 x i64> %wanted, i32 3
  %y = extractelement <7 x i64> %wanted, i32 4
  %z = extractelement <7 x i64> %wanted, i32 5
  %xy = mul i64 %x, %y
  %threads = mul i64 %xy, %z
  %too_large = icmp ne i7 %excesses, 0
  %too_many = icmp ugt i64 %threads, 1024
  %zero = icmp eq <7 x i64> %wanted, <i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 -1>
  %zeros = bitcast <7 x i1> %zero to i7
  %empty = icmp ne i7 %zeros, 0
  %below = icmp slt <7 x i64> %wanted, zeroinitializer
  %belows = bitcast <7 x i1> %below to i7
  %negative = icmp ne i7 %belows, 0
  %past_limits = or i1 %too_large, %too_many
  %refused = select i1 %empty, i1 %negative, i1 %past_limits
  %name = load ptr, ptr %kernel
  br i1 %refused, label %refuse, label %allowed
refuse:
  %grid_x = extractelement <7 x i64> %wanted, i32 0
  %grid_y = extractelement <7 x i64> %wanted, i32 1
  %grid_z = extractelement <7 x i64> %wanted, i32 2
  %shared = extractelement <7 x i64> %wanted, i32 6
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr @irc_detail, i64 1024,
    ptr $"kernel %s cannot run on grid (%lld, %lld, %lld) block (%lld, %lld, %lld) with %lld more shared bytes; %s",
    ptr %name, i64 %grid_x, i64 %grid_y, i64 %grid_z, i64 %x, i64 %y, i64 %z, i64 %shared,
    ptr $"the limits are grid (2147483647, 65535, 65535), block (1024, 1024, 64), 1024 threads a block, 49152 bytes")
  ret ptr $"LaunchError"
allowed:
  br i1 %empty, label %done, label %run
run:
  store %irc.failure zeroinitializer, ptr %failure
  %problem = call ptr @irc.run(ptr %kernel, ptr %sizes, ptr %params, ptr %failure)
  %ran = icmp eq ptr %problem, null
  br i1 %ran, label %inspect, label %done
inspect:
  %record = load <7 x i64>, ptr %failure, align 8
  %site = extractelement <7 x i64> %record, i32 0
  %threw = icmp ne i64 %site, 0
  br i1 %threw, label %explain, label %done
explain:
  %entry = getelementptr ptr, ptr @irc.throw_sites, i64 %site
  %what = load ptr, ptr %entry
  %thread_x = extractelement <7 x i64> %record, i32 1
  %thread_y = extractelement <7 x i64> %record, i32 2
  %thread_z = extractelement <7 x i64> %record, i32 3
  %block_x = extractelement <7 x i64> %record, i32 4
  %block_y = extractelement <7 x i64> %record, i32 5
  %block_z = extractelement <7 x i64> %record, i32 6
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr @irc_detail, i64 1024,
    ptr $"thread (%lld, %lld, %lld) of block (%lld, %lld, %lld) of kernel %s threw %s",
    i64 %thread_x, i64 %thread_y, i64 %thread_z, i64 %block_x, i64 %block_y, i64 %block_z, ptr %name, ptr %what)
  ret ptr $"KernelException"
done:
  %result = phi ptr [ null, %allowed ], [ %problem, %run ], [ null, %inspect ]
  ret ptr %result
}

; Even an empty allocation has an address of its own.
define internal ptr @irc.allocate(ptr %result, i64 %bytes) #0 {
  call void @llvm.memset.p0.i64(ptr %result, i8 0, i64 8, i1 false)
  %negative = icmp slt i64 %bytes, 0
  br i1 %negative, label %refuse, label %allocate
refuse:
  %refusal = call ptr @irc.out_of_memory(i64 %bytes)
  ret ptr %refusal
allocate:
  %empty = icmp eq i64 %bytes, 0
  %size = select i1 %empty, i64 1, i64 %bytes
  %problem = call ptr @irc_device_alloc(ptr %result, i64 %size)
  ret ptr %problem
}

define internal ptr @irc.out_of_memory(i64 %bytes) cold #0 {
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr @irc_detail, i64 1024, ptr $"the device cannot give %lld bytes", i64 %bytes)
  ret ptr $"OutOfMemory"
}
