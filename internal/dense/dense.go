// Package dense multiplies the small row-major matrices of substitution models
// without allocating. At 4 to 64 states a general BLAS spends most of its time
// on dispatch and packing.
//
// A result must not overlap an operand, and a slice that is too short panics.
package dense

// Mul sets the m×n matrix dst to a·b, where a is m×k and b is k×n.
func Mul(dst, a, b []float64, m, k, n int) {
	mul(dst[:m*n], a[:m*k], nil, b[:k*n], m, k, n)
}

// MulDiag sets dst to a·diag(d)·b, where all matrices are n×n.
func MulDiag(dst, a, d, b []float64, n int) {
	mul(dst[:n*n], a[:n*n], d[:n], b[:n*n], n, n, n)
}

// Transpose sets dst to the transpose of the n×n matrix a.
func Transpose(dst, a []float64, n int) {
	for i := range n {
		for j, v := range a[i*n:][:n] {
			dst[j*n+i] = v
		}
	}
}

// Identity sets dst to the n×n identity matrix.
func Identity(dst []float64, n int) {
	clear(dst[:n*n])
	for i := range n {
		dst[i*n+i] = 1
	}
}

// mulPortable sets dst to a·diag(d)·b, or to a·b if d is nil. It adds four rows
// of b at a time, to load and store dst less often.
func mulPortable(dst, a, d, b []float64, m, k, n int) {
	clear(dst)
	for i := range m {
		out, in := dst[i*n:][:n], a[i*k:][:k]
		weight := func(l int) float64 {
			if d == nil {
				return in[l]
			}
			return in[l] * d[l]
		}
		l := 0
		for ; l+4 <= k; l += 4 {
			w0, w1, w2, w3 := weight(l), weight(l+1), weight(l+2), weight(l+3)
			b0, b1, b2, b3 := b[l*n:][:n], b[(l+1)*n:][:n], b[(l+2)*n:][:n], b[(l+3)*n:][:n]
			for j := range out {
				out[j] += (w0*b0[j] + w1*b1[j]) + (w2*b2[j] + w3*b3[j])
			}
		}
		for ; l < k; l++ {
			w := weight(l)
			for j, v := range b[l*n:][:n] {
				out[j] += w * v
			}
		}
	}
}
