// Package prune holds the inner loops of Felsenstein's pruning and of the pass
// back down the tree.
//
// All of them work on tables with one row a site pattern and one column a
// state. Both the width, or stride, and the number of rows are padded to a
// multiple of four by [Pad]. Processors with AVX2 and FMA run vector code that
// is specialized for 4 and 20 states and tiled for more; others run the Go
// loops in this file. The vector code checks no bounds, so row numbers must be
// in range.
package prune

// Low is the value below which [Join] reports a row. It leaves room for
// products of several rows and very small transition probabilities.
const Low = 0x1p-128

// Pad rounds n up to a multiple of four.
func Pad(n int) int { return (n + 3) &^ 3 }

func mulGo(dst, a, b []float64, stride int) {
	for r := 0; r < len(a); r += stride {
		row := a[r : r+stride]
		for j := 0; j < stride; j += 4 {
			var s0, s1, s2, s3 float64
			for k, x := range row {
				y := (*[4]float64)(b[k*stride+j:])
				s0 += x * y[0]
				s1 += x * y[1]
				s2 += x * y[2]
				s3 += x * y[3]
			}
			*(*[4]float64)(dst[r+j:]) = [4]float64{s0, s1, s2, s3}
		}
	}
}

func addOuterGo(dst, a, b []float64, stride int) {
	for r := 0; r < len(a); r += 4 * stride {
		b0, b1, b2, b3 := b[r:][:stride], b[r+stride:][:stride], b[r+2*stride:][:stride], b[r+3*stride:][:stride]
		for k := range stride {
			a0, a1, a2, a3 := a[r+k], a[r+stride+k], a[r+2*stride+k], a[r+3*stride+k]
			sum := dst[k*stride:][:stride]
			for j := range sum {
				sum[j] += a0*b0[j] + a1*b1[j] + a2*b2[j] + a3*b3[j]
			}
		}
	}
}

func joinGo(dst, a, b []float64, ia, ib []uint16, stride int) bool {
	found := false
	for r, i := range ia {
		x, y, product := a[int(i)*stride:][:stride], b[int(ib[r])*stride:][:stride], dst[r*stride:][:stride]
		sum := 0.0
		for k := range product {
			product[k] = x[k] * y[k]
			sum += product[k]
		}
		if sum < Low*float64(stride) && allBelow(product) {
			found = true
		}
	}
	return found
}

func allBelow(row []float64) bool {
	for _, x := range row {
		if x >= Low {
			return false
		}
	}
	return true
}

func splitGo(toA, toB, d, a, b []float64, ia, ib []uint16, stride int) {
	for r := range ia {
		i, j := int(ia[r])*stride, int(ib[r])*stride
		x, y, sumA, sumB := a[i:][:stride], b[j:][:stride], toA[i:][:stride], toB[j:][:stride]
		for k, above := range d[r*stride:][:stride] {
			sumA[k] += above * y[k]
			sumB[k] += above * x[k]
		}
	}
}
