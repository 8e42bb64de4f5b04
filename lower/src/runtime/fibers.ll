; Blocks of the cpu device whose threads wait for each other. Each thread has a stack of its own, and one core runs them
; in turn, each until it next waits.

; Its record; its stack pointer and the scheduler's; what it waits for (0 the block, 1 its warp, 2 nothing any more, 3 its
; next turn); the kernel and its parameters; its place in the block; what it offers its warp, now and in the last
; exchange; and how often it has polled.
%irc.fiber = type { %irc.thread, ptr, ptr, i64, ptr, ptr, i64, i64, i64, i8 }

; The next free arena, how many stacks have their guard page, the first stack, and the fibers.
%irc.arena = type { ptr, i64, ptr, [1024 x %irc.fiber] }

; Arenas are kept for later blocks. While a core changes this list, its head is 1.
@irc.free_arenas = internal global i64 0

define internal ptr @irc.lock_arenas() #0 {
entry:
  br label %try
try:
  %head = atomicrmw xchg ptr @irc.free_arenas, i64 1 acquire
  %busy = icmp eq i64 %head, 1
  br i1 %busy, label %try, label %locked
locked:
  %arena = inttoptr i64 %head to ptr
  ret ptr %arena
}

; Gives null if there is no memory. Only the pages that are touched cost any.
define internal ptr @irc.take_arena() #0 {
  %free = call ptr @irc.lock_arenas()
  %is_none = icmp eq ptr %free, null
  br i1 %is_none, label %map, label %reuse
reuse:
  %next = load i64, ptr %free
  store atomic i64 %next, ptr @irc.free_arenas release, align 8
  ret ptr %free
map:
  store atomic i64 0, ptr @irc.free_arenas release, align 8
  %stack_bytes = load i64, ptr @irc.stack_bytes
  %bytes = mul i64 %stack_bytes, 1025
  ; Readable and writable; private, anonymous and not reserved. The arena itself takes the room of one stack.
  %arena = call ptr @mmap(ptr null, i64 %bytes, i32 3, i32 16418, i32 -1, i64 0)
  %failed = icmp eq ptr %arena, inttoptr (i64 -1 to ptr)
  br i1 %failed, label %fail, label %mapped
mapped:
  %stacks = getelementptr i8, ptr %arena, i64 %stack_bytes
  %stacks_field = getelementptr %irc.arena, ptr %arena, i64 0, i32 2
  store ptr %stacks, ptr %stacks_field
  ret ptr %arena
fail:
  ret ptr null
}

define internal void @irc.return_arena(ptr %arena) #0 {
  %next = call ptr @irc.lock_arenas()
  store ptr %next, ptr %arena
  %head = ptrtoint ptr %arena to i64
  store atomic i64 %head, ptr @irc.free_arenas release, align 8
  ret void
}

; Makes a fiber ready to start in @irc.enter_fiber.
define internal void @irc.prepare_fiber(ptr %arena, i64 %number, ptr %kernel, ptr %params, ptr %block) #0 {
  %stack_bytes = load i64, ptr @irc.stack_bytes
  %stacks_field = getelementptr %irc.arena, ptr %arena, i64 0, i32 2
  %stacks = load ptr, ptr %stacks_field
  %offset = mul i64 %number, %stack_bytes
  %bottom = getelementptr i8, ptr %stacks, i64 %offset
  %guarded_field = getelementptr %irc.arena, ptr %arena, i64 0, i32 1
  %guarded = load i64, ptr %guarded_field
  %is_new = icmp eq i64 %number, %guarded
  br i1 %is_new, label %guard, label %fill
guard:
  call i32 @mprotect(ptr %bottom, i64 65536, i32 0)
  %now_guarded = add i64 %guarded, 1
  store i64 %now_guarded, ptr %guarded_field
  br label %fill
fill:
  ; The tops are staggered, or all would fall in the same lines of the cache.
  %phase = and i64 %number, 127
  %stagger = mul i64 %phase, 320
  %height = sub i64 %stack_bytes, %stagger
  %top = getelementptr i8, ptr %bottom, i64 %height
  %stack = getelementptr i8, ptr %top, i64 -16
  store { ptr, ptr } { ptr @irc.enter_fiber, ptr null }, ptr %stack
  %record = load %irc.thread, ptr %block
  %f0 = insertvalue %irc.fiber zeroinitializer, %irc.thread %record, 0
  %f1 = insertvalue %irc.fiber %f0, ptr %stack, 1
  %f4 = insertvalue %irc.fiber %f1, ptr %kernel, 4
  %f5 = insertvalue %irc.fiber %f4, ptr %params, 5
  %f6 = insertvalue %irc.fiber %f5, i64 %number, 6
  %fiber = getelementptr %irc.arena, ptr %arena, i64 0, i32 3, i64 %number
  store %irc.fiber %f6, ptr %fiber
  %wide_x = extractvalue %irc.thread %record, 3, 0
  %wide_y = extractvalue %irc.thread %record, 3, 1
  %x = urem i64 %number, %wide_x
  %row = udiv i64 %number, %wide_x
  %y = urem i64 %row, %wide_y
  %z = udiv i64 %row, %wide_y
  %ids = getelementptr %irc.thread, ptr %fiber, i64 0, i32 1
  call void @irc.store_ids(ptr %ids, i64 %x, i64 %y, i64 %z)
  ret void
}

define internal void @irc.enter_fiber(ptr %fiber) noinline #0 {
  %kernel_field = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 4
  %kernel = load ptr, ptr %kernel_field
  %params_field = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 5
  %params = load ptr, ptr %params_field
  call void %kernel(ptr %params, ptr %fiber)
  call void @irc.wait(ptr %fiber, i64 2)
  unreachable
}

define internal void @irc.wait(ptr %fiber, i64 %reason) alwaysinline #0 {
  %waits = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 3
  store i64 %reason, ptr %waits
  %own = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 1
  %scheduler_field = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 2
  %scheduler = load ptr, ptr %scheduler_field
  call void @irc.switch_stacks(ptr %fiber, ptr %own, ptr %scheduler)
  ret void
}

define internal void @irc_barrier(ptr %fiber) alwaysinline #0 {
  call void @irc.wait(ptr %fiber, i64 0)
  ret void
}

; A thread may be spinning on another of its block, so every 256th time the others get a turn.
define internal void @irc.poll(ptr %fiber) alwaysinline #0 {
  %polls_field = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 9
  %before = load i8, ptr %polls_field
  %polls = add i8 %before, 1
  store i8 %polls, ptr %polls_field
  %is_due = icmp eq i8 %polls, 0
  br i1 %is_due, label %yield, label %done
yield:
  call void @irc.wait(ptr %fiber, i64 3)
  br label %done
done:
  ret void
}

; Gives what the thread in lane %lane of this warp offers.
define internal i64 @irc_shuffle(ptr %fiber, i64 %offer, i64 %lane) alwaysinline #0 {
  %offer_field = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 7
  store i64 %offer, ptr %offer_field
  call void @irc.wait(ptr %fiber, i64 1)
  %number_field = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 6
  %number = load i64, ptr %number_field
  %own_lane = and i64 %number, 31
  %distance = sub i64 %lane, %own_lane
  %published = getelementptr %irc.fiber, ptr %fiber, i64 %distance, i32 8
  %taken = load i64, ptr %published
  ret i64 %taken
}

; Resumes each of a warp's fibers that waits for %reason. Bit r of the result says that one now waits for reason r. If
; one throws, the result is -1, and the block's record says who.
define internal i64 @irc.resume_warp(ptr %first, ptr %end, i64 %reason, ptr %block) #0 {
entry:
  br label %look
look:
  %fiber = phi ptr [ %first, %entry ], [ %next, %advance ]
  %reasons = phi i64 [ 0, %entry ], [ %all_reasons, %advance ]
  %waits = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 3
  %before = load i64, ptr %waits
  %is_due = icmp eq i64 %before, %reason
  br i1 %is_due, label %resume, label %advance
resume:
  %own_field = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 1
  %own = load ptr, ptr %own_field
  %scheduler = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 2
  call void @irc.switch_stacks(ptr %fiber, ptr %scheduler, ptr %own)
  %site = load i64, ptr %fiber
  %threw = icmp ne i64 %site, 0
  br i1 %threw, label %fail, label %advance
advance:
  %after = load i64, ptr %waits
  %bit = shl i64 1, %after
  %all_reasons = or i64 %reasons, %bit
  %next = getelementptr %irc.fiber, ptr %fiber, i64 1
  %more = icmp ne ptr %next, %end
  br i1 %more, label %look, label %done
fail:
  call void @llvm.memcpy.p0.p0.i64(ptr %block, ptr %fiber, i64 32, i1 false)
  ret i64 -1
done:
  ret i64 %all_reasons
}

; Fixes what each fiber of a warp offers, so that the first to go on cannot change it under the others.
define internal void @irc.publish_offers(ptr %first, ptr %end) #0 {
entry:
  br label %publish
publish:
  %fiber = phi ptr [ %first, %entry ], [ %next, %publish ]
  %offer_field = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 7
  %offer = load i64, ptr %offer_field
  %published = getelementptr %irc.fiber, ptr %fiber, i64 0, i32 8
  store i64 %offer, ptr %published
  %next = getelementptr %irc.fiber, ptr %fiber, i64 1
  %more = icmp ne ptr %next, %end
  br i1 %more, label %publish, label %done
done:
  ret void
}

define internal void @irc.run_together(ptr %kernel, ptr %params, ptr %block) noinline #0 {
entry:
  %block_sizes = getelementptr %irc.thread, ptr %block, i64 0, i32 3
  %threads = call i64 @irc.product(ptr %block_sizes)
  %arena = call ptr @irc.take_arena()
  %starved = icmp eq ptr %arena, null
  br i1 %starved, label %starve, label %prepare
starve:
  store i64 -1, ptr %block
  ret void
prepare:
  %number = phi i64 [ 0, %entry ], [ %prepared, %prepare ]
  call void @irc.prepare_fiber(ptr %arena, i64 %number, ptr %kernel, ptr %params, ptr %block)
  %prepared = add i64 %number, 1
  %unprepared = icmp ult i64 %prepared, %threads
  br i1 %unprepared, label %prepare, label %warp
warp:
  %start = phi i64 [ 0, %prepare ], [ %full, %warp_done ], [ 0, %round_done ]
  %seen = phi i64 [ 0, %prepare ], [ %all_seen, %warp_done ], [ 0, %round_done ]
  %due = phi i64 [ 0, %prepare ], [ %due, %warp_done ], [ %next_due, %round_done ]
  %full = add i64 %start, 32
  %has_successor = icmp ult i64 %full, %threads
  %stop = select i1 %has_successor, i64 %full, i64 %threads
  %first = getelementptr %irc.arena, ptr %arena, i64 0, i32 3, i64 %start
  %end = getelementptr %irc.arena, ptr %arena, i64 0, i32 3, i64 %stop
  br label %resume
resume:
  %reason = phi i64 [ %due, %warp ], [ 1, %exchange ]
  %reasons = call i64 @irc.resume_warp(ptr %first, ptr %end, i64 %reason, ptr %block)
  %threw = icmp slt i64 %reasons, 0
  br i1 %threw, label %done, label %resumed
resumed:
  %on_the_way = and i64 %reasons, 10
  %exchanges = icmp eq i64 %on_the_way, 2
  br i1 %exchanges, label %exchange, label %warp_done
exchange:
  call void @irc.publish_offers(ptr %first, ptr %end)
  br label %resume
warp_done:
  %all_seen = or i64 %seen, %reasons
  br i1 %has_successor, label %warp, label %round_done
round_done:
  ; A barrier opens once no thread is merely waiting for its turn.
  %polling = icmp uge i64 %all_seen, 8
  %next_due = select i1 %polling, i64 3, i64 0
  %unfinished = icmp ne i64 %all_seen, 4
  br i1 %unfinished, label %warp, label %done
done:
  call void @irc.return_arena(ptr %arena)
  ret void
}
