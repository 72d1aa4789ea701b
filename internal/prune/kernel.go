package prune

// Mul sets dst to a·b, where b is square.
func Mul(dst, a, b []float64, stride int) {
	mul(dst[:len(a)], a, b[:stride*stride], stride)
}

// AddOuter adds aᵀ·b, the sum of the outer products of their rows, to the
// square dst.
func AddOuter(dst, a, b []float64, stride int) {
	addOuter(dst[:stride*stride], a, b[:len(a)], stride)
}

// Join sets row r of dst to the elementwise product of row ia[r] of a and row
// ib[r] of b. It reports whether some row has no entry as large as [Low].
func Join(dst, a, b []float64, ia, ib []uint16, stride int) bool {
	return join(dst[:len(ia)*stride], a, b, ia, ib[:len(ia)], stride)
}

// Split is the adjoint of [Join]. For each row r of d it adds d[r]∘b[ib[r]] to
// toA[ia[r]] and d[r]∘a[ia[r]] to toB[ib[r]].
func Split(toA, toB, d, a, b []float64, ia, ib []uint16, stride int) {
	split(toA[:len(a)], toB[:len(b)], d[:len(ia)*stride], a, b, ia, ib[:len(ia)], stride)
}
