//go:build !purego

package prune

import "golang.org/x/sys/cpu"

var vector = cpu.X86.HasAVX2 && cpu.X86.HasFMA

// chunkRows is how many rows a wide product handles at a time, so that they
// stay in the first-level cache from one panel of columns to the next.
const chunkRows = 32

func mul(dst, a, b []float64, stride int) {
	switch {
	case !vector:
		mulGo(dst, a, b, stride)
	case stride == 4:
		mul4(&dst[0], &a[0], &b[0], len(a)/16)
	default:
		for r := 0; r < len(a); r += chunkRows * stride {
			rows := min(chunkRows, (len(a)-r)/stride)
			panels(dst[r:], &a[r], b, rows/4, stride, stride, 1, stride, false)
		}
	}
}

func addOuter(dst, a, b []float64, stride int) {
	switch {
	case !vector:
		addOuterGo(dst, a, b, stride)
	case stride == 4:
		outer4(&dst[0], &a[0], &b[0], len(a)/8)
	default:
		for r := 0; r < len(a); r += 2 * chunkRows * stride {
			rows := min(2*chunkRows, (len(a)-r)/stride)
			panels(dst, &a[r], b[r:], stride/4, rows, 1, stride, stride, true)
		}
	}
}

// panels covers the columns with panels of 12 and 8, the widths that keep both
// multipliers busy.
func panels(dst []float64, a *float64, b []float64, tiles, depth, aRow, aCol, stride int, add bool) {
	for j := 0; j < stride; {
		if left := stride - j; left == 8 || left == 16 {
			panel8(&dst[j], a, &b[j], tiles, depth, aRow, aCol, stride, add)
			j += 8
		} else {
			panel12(&dst[j], a, &b[j], tiles, depth, aRow, aCol, stride, add)
			j += 12
		}
	}
}

func join(dst, a, b []float64, ia, ib []uint16, stride int) bool {
	switch {
	case !vector:
		return joinGo(dst, a, b, ia, ib, stride)
	case stride == 4:
		return join4(&dst[0], &a[0], &b[0], &ia[0], &ib[0], len(ia), stride, Low)
	case stride == 20:
		return join20(&dst[0], &a[0], &b[0], &ia[0], &ib[0], len(ia), stride, Low)
	default:
		return joinAny(&dst[0], &a[0], &b[0], &ia[0], &ib[0], len(ia), stride, Low)
	}
}

func split(toA, toB, d, a, b []float64, ia, ib []uint16, stride int) {
	switch {
	case !vector:
		splitGo(toA, toB, d, a, b, ia, ib, stride)
	case stride == 4:
		split4(&toA[0], &toB[0], &d[0], &a[0], &b[0], &ia[0], &ib[0], len(ia), stride)
	case stride == 20:
		split20(&toA[0], &toB[0], &d[0], &a[0], &b[0], &ia[0], &ib[0], len(ia), stride)
	default:
		splitAny(&toA[0], &toB[0], &d[0], &a[0], &b[0], &ia[0], &ib[0], len(ia), stride)
	}
}
