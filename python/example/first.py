import numpy as np

import irc

compiler = irc.Compiler()

with compiler.function("power") as f:
    t = f.type_param("T", "float")
    x, n = f.param("x", t), f.param("n", irc.i64)
    f.returns(t)
    product = f.variable("product", t)
    f.assign(product, 1.0)
    with f.range(0, n):
        f.assign(product, f.op("fmul", f.read(product), x))
    f.ret(f.read(product))

with compiler.function("cubes", kernel=True) as f:
    data, length = f.param("data", irc.ptr), f.param("length", irc.i64)
    i = f.global_id()
    with f.if_(f.op("slt", i, length)):
        address = f.offset(data, irc.f32, i)
        f.store(address, f.call("power", f.load(irc.f32, address), 3))

square = compiler.compile(irc.Request("power", irc.f64, (irc.i64, 2)))
print(square(1.5))

numbers = np.arange(5, dtype=np.float32)
cubes = compiler.compile(irc.Request("cubes", irc.ptr, irc.i64, kernel=True))
cubes.launch(1, 32, numbers, len(numbers))
print(numbers.tolist())
