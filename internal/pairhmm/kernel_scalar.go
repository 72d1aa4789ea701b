package pairhmm

import "math"

// scalarKernel is the portable twin of the vector kernel: the same arithmetic
// in one lane.
var scalarKernel = kernel{
	lanes:    1,
	forward:  forwardScalar,
	backward: backwardScalar,
	rescale:  rescaleScalar,
	multiply: multiplyScalar,
}

// outOf returns the weights of the transitions out of a state.
func outOf(w *weights, state int) (toM, toI, toD float64) {
	row := &w[state-M]
	return row[0][0], row[1][0], row[2][0]
}

func forwardScalar(w *weights, row, above, odds, scales []float64) {
	m, i, d := planes(row, len(odds))
	upM, upI, upD := planes(above, len(odds))
	ratio := scales[:len(odds)]
	mm, mi, md := outOf(w, M)
	im, ii, id := outOf(w, I)
	dm, di, dd := outOf(w, D)
	var toM, toI float64 // what leaves the previous column
	for j, r := range ratio {
		match := odds[j] * r * toM
		del := md*upM[j] + id*upI[j] + dd*upD[j]
		m[j], i[j], d[j] = match, r*toI, del
		toM = mm*upM[j] + im*upI[j] + dm*upD[j]
		toI = mi*match + di*del + ii*r*toI
	}
}

func backwardScalar(w *weights, sums *laneSums, back, row, odds, scales, matches, inserts []float64) {
	n := len(odds)
	m, i, d := planes(row, n)
	backM, _, backD := planes(back, n)
	ratio, matches, inserts := scales[:n], matches[:n], inserts[:n]
	mm, mi, md := outOf(w, M)
	im, ii, id := outOf(w, I)
	dm, di, dd := outOf(w, D)
	var nMM, nMI, nMD, nIM, nII, nID, nDM, nDI, nDD float64
	var viaM, viaI float64 // the weight of going on through the next column
	for j := n - 1; j >= 0; j-- {
		viaD, below := backD[j], backM[j]
		nMM, nMI, nMD = nMM+m[j]*viaM, nMI+m[j]*viaI, nMD+m[j]*viaD
		nIM, nII, nID = nIM+i[j]*viaM, nII+i[j]*viaI, nID+i[j]*viaD
		nDM, nDI, nDD = nDM+d[j]*viaM, nDI+d[j]*viaI, nDD+d[j]*viaD
		match := negligible + mm*viaM + md*viaD + mi*viaI
		ins := negligible + im*viaM + id*viaD + ii*viaI
		backM[j], backD[j] = match, negligible+dm*viaM+dd*viaD+di*viaI
		matches[j] += m[j] * match
		inserts[j] += i[j] * ins
		viaM, viaI = odds[j]*ratio[j]*below, ratio[j]*ins
	}
	addToFirstLane(sums, &[3][3]float64{{nMM, nMI, nMD}, {nIM, nII, nID}, {nDM, nDI, nDD}})
}

func addToFirstLane(s *laneSums, t *[3][3]float64) {
	for from := range t {
		for to, v := range t[from] {
			s[from][to][0] += v
		}
	}
}

func rescaleScalar(_ *weights, factor, row, scales, old []float64) {
	const exponent, two = 0x7ff << 52, 0x7fe << 52
	width := len(factor)
	m, i, d := planes(row, width)
	ratio, old := scales[:width], old[:width]
	left := 0.0 // nothing enters column 0
	for j := range ratio {
		power := math.Float64bits(m[j]+i[j]+d[j]) & exponent
		f := math.Float64frombits(two - power) // the power's inverse
		m[j], i[j], d[j] = m[j]*f, i[j]*f, d[j]*f
		ratio[j], factor[j] = old[j]*(f*left), f
		left = math.Float64frombits(power)
	}
}

func multiplyScalar(dst, by []float64) {
	for j, f := range by[:len(dst)] {
		dst[j] *= f
	}
}
