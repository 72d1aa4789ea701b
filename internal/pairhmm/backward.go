package pairhmm

import "slices"

// backward runs the backward recursion on the forward scales, so that a
// forward value times a backward one is a posterior probability. It adds row
// i's match posteriors to the plane matches(i), then calls done(i) unless that
// is nil or i is 0. It leaves the insert posteriors in w.inserts, and returns
// the expected transition counts.
func (w *Workspace) backward(matches func(i int) []float64, done func(i int)) (counts Table) {
	w.inserts = zeroed(w.inserts, w.width)
	w.back = zeroed(w.back, 3*w.width)
	backM, _, backD := planes(w.back, w.width)
	// Ending is treated as a deletion out of the last cell.
	if end := w.place[len(w.Y)]; w.kernel.logs {
		setAll(w.back, logZero)
		backD[end] = -w.total
	} else {
		backD[end] = 1 / w.total
	}

	w.innerSums = laneSums{}
	for i := len(w.X); i >= 0; i-- {
		k := w.load(i)
		row, odds, scales := w.row(k), w.slotOf(w.odds, i+1), w.blockScales(k/w.block)
		if 0 < i && i < len(w.X) {
			w.kernel.backward(&w.inner, &w.innerSums, w.back, row, odds, scales, matches(i), w.inserts)
		} else {
			w.backwardEdge(&counts, i, row, odds, scales, matches(i))
		}
		if i == 0 {
			break
		}
		if done != nil {
			done(i)
		}
		if k%w.block == 0 && !w.kernel.logs {
			factor := scales[w.width:][:w.width]
			w.kernel.multiply(backM, factor)
			w.kernel.multiply(backD, factor)
		}
	}
	w.addCounts(&counts, &w.innerSums, [3]int{M, I, D}, [3]int{M, I, D})
	return counts
}

// backwardEdge handles the first row, where M stands for the start, and the
// last, where a step to D stands for the end. They may be one row.
func (w *Workspace) backwardEdge(counts *Table, i int, row, odds, scales, matches []float64) {
	from, to := [3]int{M, I, D}, [3]int{M, I, D}
	if i == 0 {
		from[0] = S
		_, matches, _ = planes(w.back, w.width) // unused, so the start is not counted as a match
	}
	if i == len(w.X) {
		to[2] = E
	}
	var t Table
	for u := range from {
		for v := range to {
			t[M+u][M+v] = w.trans[from[u]][to[v]]
		}
	}
	spread(&w.edge, &t)
	w.edgeSums = laneSums{}
	w.kernel.backward(&w.edge, &w.edgeSums, w.back, row, odds, scales, matches, w.inserts)
	w.addCounts(counts, &w.edgeSums, from, to)
}

// addCounts adds sums to the counts of the transitions that they stand for.
func (w *Workspace) addCounts(counts *Table, sums *laneSums, from, to [3]int) {
	for u := range from {
		for v := range to {
			lanes := &sums[u][v]
			n := lanes[0] + lanes[1] + lanes[2] + lanes[3]
			if !w.kernel.logs {
				n *= w.trans[from[u]][to[v]]
			}
			counts[from[u]][to[v]] += n
		}
	}
}

// trace walks n paths back from the end, together so that each row is loaded
// once. choose picks M, I or D (as 0, 1, 2) from their weights.
func (g *grid) trace(n int, choose func(weights [3]float64) int) [][]uint8 {
	type walker struct{ j, next int }
	walkers, paths := make([]walker, n), make([][]uint8, n)
	for k := range walkers {
		walkers[k] = walker{len(g.Y), E}
		paths[k] = make([]uint8, 0, max(len(g.X), len(g.Y)))
	}
	for i := len(g.X); i >= 0; i-- {
		row := g.row(g.load(i))
		for k := range walkers {
			for at := &walkers[k]; i > 0 || at.j > 0; {
				at.next = M + choose(g.entering(row, i, at.j, at.next))
				paths[k] = append(paths[k], uint8(at.next))
				if at.next != D {
					at.j--
				}
				if at.next != I {
					break // to the row above
				}
			}
		}
	}
	for _, path := range paths {
		slices.Reverse(path)
	}
	return paths
}
