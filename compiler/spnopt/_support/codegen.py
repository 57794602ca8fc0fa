"""The LLVM code of the kernels in `intrinsics`. Importing this module loads numba."""

# mypy: ignore-errors

import operator
from functools import cache

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_DOUBLE, _INDEX = ir.DoubleType(), ir.IntType(32)
_OPERATORS = {operator.add: "fadd", operator.sub: "fsub", operator.mul: "fmul"}


class _VectorType(types.Type):
    def __init__(self, lane_count):
        super().__init__(f"float64x{lane_count}")
        self.llvm_type = ir.VectorType(_DOUBLE, lane_count)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager, vector_type):
        super().__init__(manager, vector_type, vector_type.llvm_type)


def _register_operator(function, instruction):
    @type_callable(function)
    def infer_type(context):
        return lambda a, b: a if isinstance(a, _VectorType) and a == b else None

    @lower_builtin(function, _VectorType, _VectorType)
    def generate(context, builder, signature, arguments):
        return getattr(builder, instruction)(*arguments, flags=["contract"])  # allows FMA


def _shuffle_lanes(builder, vector, lanes):
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(lanes))(lanes))


def _emit_maximum(builder, a, b):
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _emit_reduction(builder, vector, combine):
    while half := vector.type.count // 2:
        halves = [_shuffle_lanes(builder, vector, [*range(k, k + half)]) for k in (0, half)]
        vector = combine(builder, *halves)
    return builder.extract_element(vector, _INDEX(0))


def _emit_element_pointer(context, builder, signature, arguments):
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _emit_indirect_call(context, builder, signature, arguments):
    argument_types = signature.args[1].types
    function_type = context.call_conv.get_function_type(types.float64, argument_types)
    function = builder.inttoptr(arguments[0], function_type.as_pointer())
    values = [builder.extract_value(arguments[1], k) for k in range(len(argument_types))]
    call = context.call_conv.call_function
    return call(builder, function, types.float64, argument_types, values)[1]


@cache
def build_intrinsics(lane_count):
    """Return the intrinsics by name, for vectors of `lane_count` floats."""
    vector = _VectorType(lane_count)
    for function, instruction in _OPERATORS.items():
        _register_operator(function, instruction)

    def emit_vector_pointer(context, builder, signature, arguments):
        element = _emit_element_pointer(context, builder, signature, arguments)
        return builder.bitcast(element, vector.llvm_type.as_pointer())

    def emit_broadcast(builder, value):
        first = builder.insert_element(vector.llvm_type(ir.Undefined), value, _INDEX(0))
        return _shuffle_lanes(builder, first, [0] * lane_count)

    def load_vector(typing_context, array, index):
        def generate(context, builder, *call):
            pointer = emit_vector_pointer(context, builder, *call)
            return builder.load(pointer, align=8, typ=vector.llvm_type)

        return vector(array, types.int64), generate

    def store_vector(typing_context, array, index, value):
        def generate(context, builder, signature, arguments):
            pointer = emit_vector_pointer(context, builder, signature, arguments)
            builder.store(arguments[2], pointer, align=8)
            return context.get_dummy_value()

        return types.none(array, types.int64, vector), generate

    def load_broadcast(typing_context, array, index):
        def generate(context, builder, *call):
            element = builder.load(_emit_element_pointer(context, builder, *call))
            return emit_broadcast(builder, element)

        return vector(array, types.int64), generate

    def broadcast(typing_context, value):
        return vector(types.float64), lambda _, builder, __, values: emit_broadcast(
            builder, *values
        )

    def take_maximum(typing_context, a, b):
        return vector(a, b), lambda _, builder, __, values: _emit_maximum(builder, *values)

    def select_equal(typing_context, a, b, value):
        def generate(context, builder, signature, arguments):
            is_equal = builder.fcmp_ordered("==", *arguments[:2])
            return builder.select(is_equal, arguments[2], vector.llvm_type(None))

        return vector(a, b, value), generate

    def reduce_sum(typing_context, value):
        def generate(context, builder, signature, arguments):
            return _emit_reduction(builder, arguments[0], ir.IRBuilder.fadd)

        return types.float64(value), generate

    def reduce_maximum(typing_context, value):
        def generate(context, builder, signature, arguments):
            return _emit_reduction(builder, arguments[0], _emit_maximum)

        return types.float64(value), generate

    def call_indirect(typing_context, address, arguments):
        return types.float64(types.int64, types.unliteral(arguments)), _emit_indirect_call

    functions = [load_vector, store_vector, load_broadcast, broadcast, take_maximum, select_equal]
    functions += [reduce_sum, reduce_maximum, call_indirect]
    return {function.__name__: intrinsic(function) for function in functions}
