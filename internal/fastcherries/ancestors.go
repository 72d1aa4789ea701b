package fastcherries

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/ramus-phylo/ramus/internal/reuse"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/prune"
)

// A Node is part of a forest, in which parents come before their children.
type Node[S ~uint16] struct {
	Parent int     // -1 for a root
	Time   float64 // from the parent
	Tip    bool
	// Row is given for a tip and drawn for an ancestor. A column with no residue
	// at any tip below is missing.
	Row []S
}

// DrawAncestors goes on from [Timer.Draw] with the same columns. It draws the
// ancestors and the rate classes from their posterior by turns and, unless the
// pairs' times were known, fits the times of the branches. It returns the rate
// of each class and the class of each column.
func (t *Timer[S]) DrawAncestors(ctx context.Context, rng *rand.Rand, forest []Node[S]) (rates []float64, classes []uint8) {
	const sweeps = 2
	// Nothing is drawn to happen in no time, so a branch could not leave it.
	shortest, _ := Nearest(t.grid, 0.2/float64(t.columns))
	t.codes, t.times = reuse.Sized(t.codes, len(forest)*t.columns), reuse.Sized(t.times, len(forest))
	clear(t.codes)
	for v := range forest {
		t.times[v], _ = Nearest(t.grid, forest[v].Time)
	}
	t.ancestors = markAncestors(forest, t.columns, S(t.table.States))
	for sweep := 1; ctx.Err() == nil; sweep++ {
		for v, time := range t.times {
			t.times[v] = max(time, shortest)
			forest[v].Time = t.grid[t.times[v]]
		}
		t.drawStates(rng, forest)
		for v, node := range forest {
			if node.Parent >= 0 {
				t.setPair(v, forest[node.Parent].Row, node.Row)
			}
		}
		t.weighClasses()
		if t.drawClasses(rng, t.trial); sweep == sweeps {
			break
		}
		t.fitTimes()
		t.restoreUnit()
	}
	return t.table.Rates, t.classes
}

// drawStates takes the columns of one class together, in blocks that fit a cache.
func (t *Timer[S]) drawStates(rng *rand.Rand, forest []Node[S]) {
	const cachedValues = 1 << 16
	b := &t.block
	b.stride = prune.Pad(t.table.States)
	width := prune.Pad(1 + cachedValues/(len(forest)*b.stride))
	for class := range t.table.Rates {
		for j, k := range t.classes {
			if int(k) == class {
				b.columns = append(b.columns, j)
			}
			if len(b.columns) == width || j == t.columns-1 && len(b.columns) > 0 {
				b.class, b.rows = class, prune.Pad(len(b.columns))
				t.pruneBlock(forest)
				t.drawBlock(rng, forest)
				b.columns = b.columns[:0]
			}
		}
	}
}

// A block is some columns of one class. Its tables have a row for each.
type block struct {
	class        int
	columns      []int
	rows, stride int
	// For each ancestor, the likelihood of the tips below it given its own
	// state, and then given its parent's.
	tables []float64
	slots  []int // by node; 0 until a child has been joined

	same, states []uint16 // row numbers
}

func (b *block) below(v int) (own, parent []float64) {
	size := b.rows * b.stride
	both := b.tables[(b.slots[v]-1)*2*size:]
	return both[:size], both[size : 2*size]
}

func (t *Timer[S]) step(v int) step {
	return t.table.steps()[t.times[v]*len(t.table.Rates)+t.block.class]
}

// pruneBlock is Felsenstein's pass up the forest.
func (t *Timer[S]) pruneBlock(forest []Node[S]) {
	b, missing := &t.block, t.table.States
	b.slots, b.same, b.states = reuse.Sized(b.slots, len(forest)), reuse.Sized(b.same, b.rows), reuse.Sized(b.states, b.rows)
	clear(b.slots)
	for i := range b.same {
		b.same[i] = uint16(i)
	}
	ones := slices.Repeat([]uint16{uint16(missing)}, b.rows)
	copy(b.states, ones)
	b.tables = reuse.Sized(b.tables, t.ancestors*2*b.rows*b.stride)
	for v, used := len(forest)-1, 0; v >= 0; v-- {
		node := forest[v]
		if node.Parent < 0 {
			continue
		}
		transposed := t.step(v).transposed
		message, rows := transposed, b.states
		if node.Tip {
			for i, j := range b.columns {
				rows[i] = min(uint16(node.Row[j]), uint16(missing))
			}
		} else {
			var own []float64
			own, message = b.below(v)
			rows = b.same
			prune.Mul(message, own, transposed[:b.stride*b.stride], b.stride)
		}
		first := b.slots[node.Parent] == 0
		if first {
			used++
			b.slots[node.Parent] = used
		}
		product, _ := b.below(node.Parent)
		siblings, siblingRows := product, b.same
		if first {
			siblings, siblingRows = transposed, ones
		}
		if prune.Join(product, siblings, message, siblingRows, rows, b.stride) {
			for row := range slices.Chunk(product, b.stride) {
				floats.Scale(1/floats.Max(row), row)
			}
		}
	}
}

// drawBlock draws each ancestor's state given its parent's, which it mostly keeps.
func (t *Timer[S]) drawBlock(rng *rand.Rand, forest []Node[S]) {
	b, n := &t.block, t.table.States
	for v, node := range forest {
		if node.Tip {
			continue
		}
		own, totals := b.below(v)
		p := t.step(v).forward
		for i, j := range b.columns {
			if int(node.Row[j]) >= n {
				continue
			}
			weights := own[i*b.stride:][:n]
			if node.Parent < 0 {
				floats.Mul(weights, t.table.Freqs)
				node.Row[j] = S(draw(rng, weights))
				continue
			}
			from := int(forest[node.Parent].Row[j])
			if node.Row[j] = S(from); rng.Float64()*totals[i*b.stride+from] >= p[from*n+from]*weights[from] {
				floats.Mul(weights, p[from*n:][:n])
				weights[from] = 0
				node.Row[j] = S(draw(rng, weights))
			}
		}
	}
}

// markAncestors gives each ancestor a row, with a state wherever a tip below it
// has one, and returns their number.
func markAncestors[S ~uint16](forest []Node[S], columns int, missing S) (ancestors int) {
	for _, node := range slices.Backward(forest) {
		if node.Parent < 0 {
			continue
		}
		parent := &forest[node.Parent]
		if parent.Row == nil {
			parent.Row = slices.Repeat([]S{missing}, columns)
			ancestors++
		}
		for j, s := range node.Row {
			parent.Row[j] = min(parent.Row[j], s)
		}
	}
	return ancestors
}
