package pairhmm

import "math"

// cachedBytes is the largest matrix that is kept whole. Past it, filling rows
// twice within the cache is about as quick as fetching them from memory.
const cachedBytes = 4 << 20

// A grid is the forward matrix of one problem.
//
// Its rows are grouped in blocks that share their scales, and the blocks in
// segments. One segment is in memory at a time; of the others only the first
// row and its scales are kept, from which load fills them again.
type grid struct {
	*Problem
	kernel *kernel

	width   int     // of a plane
	place   []int32 // where each column is in a plane
	letters []int32 // the letter of y at each place, or -1
	slot    []int   // the plane of odds for each letter, or -1 if x lacks it
	slots   int
	odds    []float64

	trans Table // in the kernel's units
	// Cell (0,0) keeps the start state in its unused M slot, so the step from
	// row 0 to row 1 has weights of its own.
	inner, first weights

	block, segment int // in rows
	loaded         int // the first row in memory
	rows, scales   []float64
	checkpoints    []float64
	total          float64 // of all paths, in the units of the last cell
}

// prepare lays out p for k.
func (g *grid) prepare(p *Problem, k *kernel) {
	g.Problem, g.kernel = p, k
	vectors := len(p.Y)/k.lanes + 1
	g.width = vectors * k.lanes
	g.place, g.letters = sized(g.place, g.width), sized(g.letters, g.width)
	for lane := range k.lanes {
		for v := range vectors {
			j, at := lane*vectors+v, v*k.lanes+lane
			g.place[j], g.letters[at] = int32(at), -1
			if 0 < j && j <= len(p.Y) {
				g.letters[at] = p.Y[j-1]
			}
		}
	}
	g.layOutOdds()

	g.trans = p.Trans
	g.block = maxBlockRows
	if k.logs {
		for from := range g.trans {
			takeLogs(g.trans[from][:])
		}
		takeLogs(g.odds)
	} else {
		g.block = blockRows(p)
	}
	spread(&g.inner, &g.trans)
	first := g.trans
	first[M][M], first[M][D] = first[S][M], first[S][D]
	spread(&g.first, &first)
}

// layOutOdds fills one plane for each letter of x, and always at least one.
func (g *grid) layOutOdds() {
	g.slot = sized(g.slot, g.Letters)
	for x := range g.slot {
		g.slot[x] = -1
	}
	g.slots = 0
	for _, x := range g.X {
		if g.slot[x] < 0 {
			g.slot[x] = g.slots
			g.slots++
		}
	}
	g.slots = max(g.slots, 1)
	g.odds = zeroed(g.odds, g.slots*g.width)
	for x, slot := range g.slot {
		if slot < 0 {
			continue
		}
		odds, plane := g.Odds[x*g.Letters:][:g.Letters], g.odds[slot*g.width:][:g.width]
		for k, y := range g.letters[:len(plane)] {
			if uint(y) < uint(len(odds)) {
				plane[k] = odds[y]
			}
		}
	}
}

func takeLogs(s []float64) {
	for k, v := range s {
		s[k] = math.Log(v)
	}
}

// spread repeats the transitions among M, I and D in every lane.
func spread(w *weights, t *Table) {
	for from := range w {
		for to := range w[from] {
			v := t[M+from][M+to]
			w[from][to] = [maxLanes]float64{v, v, v, v}
		}
	}
}

// slotOf returns the one of planes, a plane per letter, that goes with row i.
// Rows that have no letter get the first.
func (g *grid) slotOf(planes []float64, i int) []float64 {
	if i < 1 || i > len(g.X) {
		return planes[:g.width]
	}
	return planes[g.slot[g.X[i-1]]*g.width:][:g.width]
}

// row returns the k-th row in memory.
func (g *grid) row(k int) []float64 {
	return g.rows[k*3*g.width:][:3*g.width]
}

// blockScales returns the scales of the b-th block in memory.
func (g *grid) blockScales(b int) []float64 {
	size := scalesSize(g.width)
	return g.scales[b*size:][:size]
}

// checkpoint returns the saved row and scales of the segment that starts at row i.
func (g *grid) checkpoint(i int) (row, scales []float64) {
	size := 3*g.width + scalesSize(g.width)
	saved := g.checkpoints[i/g.segment*size:][:size]
	return saved[:3*g.width], saved[3*g.width:]
}

// fill runs the forward recursion and returns the log of the total weight.
// Only if keep is set can rows be loaded afterwards.
func (g *grid) fill(keep bool) float64 {
	rows := len(g.X) + 1
	blocks := 1
	if keep {
		want := rows
		if rows*3*g.width*8 > cachedBytes {
			want = int(math.Sqrt(float64(2 * rows)))
		}
		blocks = (want + g.block - 1) / g.block
	}
	g.segment = blocks * g.block
	g.rows = sized(g.rows, min(g.segment+1, rows)*3*g.width)
	g.scales = sized(g.scales, (blocks+1)*scalesSize(g.width))
	if keep && g.segment < rows {
		g.checkpoints = sized(g.checkpoints, (rows/g.segment+1)*(3*g.width+scalesSize(g.width)))
	}

	logScale, doublings := g.fillFirstRow(), 0
	for g.loaded = 0; ; g.loaded += g.segment {
		final := g.loaded+g.segment >= rows
		if keep && g.segment < rows {
			row, scales := g.checkpoint(g.loaded)
			copy(row, g.row(0))
			copy(scales, g.blockScales(0))
		}
		doublings += g.fillSegment()
		if final {
			break
		}
		copy(g.row(0), g.row(g.segment))
		copy(g.blockScales(0), g.blockScales(blocks))
	}

	end := g.entering(g.row(len(g.X)-g.loaded), len(g.X), len(g.Y), E)
	switch {
	case g.kernel == &viterbiKernel:
		g.total = max(end[0], end[1], end[2])
	case g.kernel.logs:
		g.total = logSum(end[0], end[1], end[2])
	default:
		g.total = end[0] + end[1] + end[2]
		return math.Log(g.total) - logScale - float64(doublings)*math.Ln2
	}
	return g.total
}

// fillFirstRow sets row 0, where all is inserted, and returns the log of the
// scale of the last column. The scales are chosen to make every cell 1.
func (g *grid) fillFirstRow() (logScale float64) {
	row := g.row(0)
	m, ins, _ := planes(row, g.width)
	open, extend := g.trans[S][I], g.trans[I][I]
	if g.kernel.logs {
		setAll(row, logZero)
		m[0] = 0
		for j := 1; j < len(ins); j++ {
			ins[j] = open
			open += extend
		}
		return 0
	}
	clear(row)
	setAll(ins, 1)
	m[0], ins[0] = 1, 0
	scales := g.blockScales(0)
	setAll(scales[:g.width], 1/extend)
	setAll(scales[g.width:], 1)
	scales[0] = 0
	if len(g.Y) == 0 {
		return 0
	}
	scales[g.place[1]] = 1 / open
	scales[2*g.width] = 0
	if g.place[1] == 1 && g.kernel.lanes > 1 { // column 1 has a lane to itself
		scales[2*g.width+1] = extend / open
	}
	return -math.Log(open) - float64(len(g.Y)-1)*math.Log(extend)
}

func setAll(s []float64, v float64) {
	for k := range s {
		s[k] = v
	}
}

// fillSegment fills the rest of the loaded segment from its first row, and the
// first row of the next. It returns how often it doubled the last column.
func (g *grid) fillSegment() (doublings int) {
	last := min(g.segment, len(g.X)-g.loaded)
	above, scales := g.row(0), g.blockScales(0)
	for k, nextBlock := 1, 1; k <= last; k++ {
		w, row := &g.inner, g.row(k)
		if g.loaded+k == 1 {
			w = &g.first
		}
		g.kernel.forward(w, row, above, g.slotOf(g.odds, g.loaded+k), scales)
		if k == nextBlock*g.block && !g.kernel.logs {
			old := scales
			scales = g.blockScales(nextBlock)
			factor := scales[g.width:][:g.width]
			g.kernel.rescale(w, factor, row, scales, old)
			doublings += math.Ilogb(factor[g.place[len(g.Y)]])
			nextBlock++
		}
		above = row
	}
	return doublings
}

// load brings row i into memory, and returns its index there. Rows must be
// asked for in decreasing order.
func (g *grid) load(i int) int {
	if i < g.loaded {
		g.loaded -= g.segment
		row, scales := g.checkpoint(g.loaded)
		copy(g.row(0), row)
		copy(g.blockScales(0), scales)
		g.fillSegment()
	}
	return i - g.loaded
}

// entering returns the weights of leaving cell (i,j), which is in row, for
// state to by way of M, I and D.
func (g *grid) entering(row []float64, i, j, to int) (via [3]float64) {
	for k := range via {
		from := M + k
		if i == 0 && j == 0 && from == M {
			from = S
		}
		if v := row[k*g.width+int(g.place[j])]; g.kernel.logs {
			via[k] = v + g.trans[from][to]
		} else {
			via[k] = v * g.trans[from][to]
		}
	}
	return via
}
