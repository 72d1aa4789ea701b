package pairhmm

import "math"

// logKernel is slow, and exact for any weights, zeros included.
var logKernel = kernel{lanes: 1, logs: true, forward: forwardLog, backward: backwardLog}

// viterbiKernel scores the best path to each cell.
var viterbiKernel = kernel{lanes: 1, logs: true, forward: forwardBest}

var logZero = math.Inf(-1)

// logSum returns log(eᵃ + eᵇ + eᶜ).
func logSum(a, b, c float64) float64 {
	if a < b {
		a, b = b, a
	}
	if a < c {
		a, c = c, a
	}
	if b == logZero && c == logZero {
		return a
	}
	return a + math.Log1p(math.Exp(b-a)+math.Exp(c-a))
}

func forwardLog(w *weights, row, above, odds, _ []float64) {
	m, i, d := planes(row, len(odds))
	upM, upI, upD := planes(above, len(odds))
	mm, mi, md := outOf(w, M)
	im, ii, id := outOf(w, I)
	dm, di, dd := outOf(w, D)
	toM, toI := logZero, logZero
	for j := range odds {
		m[j], i[j], d[j] = odds[j]+toM, toI, logSum(md+upM[j], id+upI[j], dd+upD[j])
		toM = logSum(mm+upM[j], im+upI[j], dm+upD[j])
		toI = logSum(mi+m[j], ii+i[j], di+d[j])
	}
}

// forwardBest is forwardLog with the best of three paths in place of their sum.
// It works on costs, the negated values, because min is the quicker built-in.
func forwardBest(w *weights, row, above, odds, _ []float64) {
	m, i, d := planes(row, len(odds))
	upM, upI, upD := planes(above, len(odds))
	mm, mi, md := outOf(w, M)
	im, ii, id := outOf(w, I)
	dm, di, dd := outOf(w, D)
	toM, toI := -logZero, -logZero
	for j := range odds {
		fromM, fromI, fromD := -upM[j], -upI[j], -upD[j]
		match, del := toM-odds[j], min(fromM-md, fromI-id, fromD-dd)
		m[j], i[j], d[j] = -match, -toI, -del
		toM = min(fromM-mm, fromI-im, fromD-dm)
		toI = min(match-mi, del-di, toI-ii)
	}
}

// backwardLog includes the transitions' weights in sums, unlike the scaled
// kernels: without them a term could overflow.
func backwardLog(w *weights, sums *laneSums, back, row, odds, _, matches, inserts []float64) {
	n := len(odds)
	backM, _, backD := planes(back, n)
	var counts [3][3]float64
	viaM, viaI := logZero, logZero
	for j := n - 1; j >= 0; j-- {
		var here, posterior [3]float64
		for from := range here {
			toM, toI, toD := outOf(w, M+from)
			onward := [3]float64{toM + viaM, toI + viaI, toD + backD[j]}
			here[from] = logSum(onward[0], onward[1], onward[2])
			for to, v := range onward {
				p := math.Exp(row[from*n+j] + v)
				counts[from][to] += p
				posterior[from] += p
			}
		}
		matches[j] += posterior[0]
		inserts[j] += posterior[1]
		viaM, viaI = odds[j]+backM[j], here[1]
		backM[j], backD[j] = here[0], here[2]
	}
	addToFirstLane(sums, &counts)
}
