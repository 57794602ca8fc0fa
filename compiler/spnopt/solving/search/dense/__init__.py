"""The bound on dense layers, in linear space with SIMD vectors."""
