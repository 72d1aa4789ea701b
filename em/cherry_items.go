package em

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/fastcherries"
	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// A cherryItem is what belongs to one class of a mixture, a whole cherry or one
// column of a family, as its own sparse tensor of counts.
type cherryItem []cellCount

type cellCount struct{ cell, halves uint32 }

// cellLayout numbers the cells of a tensor: matches by bin with the lower state
// first, then unmatched residues by state, then transitions by bin.
type cellLayout struct {
	alphabet *seq.Alphabet
	times    []float64
	// onTrees puts the parent's state first in a match, and roots in the place
	// of unmatched residues.
	onTrees bool
}

func (l cellLayout) match(bin, a, b int) int {
	if !l.onTrees {
		a, b = min(a, b), max(a, b)
	}
	n := l.alphabet.Size()
	return (bin*n+a)*n + b
}

func (l cellLayout) unmatched(a int) int { return l.match(len(l.times), 0, a) }

func (l cellLayout) transition(bin int, from, to tkf.State) int {
	return l.unmatched(l.alphabet.Size()) + bin*transitionCells + int(from)*hmmStates + int(to)
}

func (l cellLayout) size() int { return l.transition(len(l.times), 0, 0) }

// items returns an item for each cherry or, if byColumn is set, one for each
// column that has a match.
func (l cellLayout) items(families []Cherries, byColumn bool) ([]cherryItem, error) {
	var items []cherryItem
	tally := pairTally{states: l.alphabet.Size(), times: l.times}
	sum := itemBuilder{halves: make([]uint32, l.size())}
	for _, f := range families {
		if err := f.validate(l.alphabet); err != nil {
			return nil, err
		}
		if l.onTrees {
			items = l.appendBranchColumns(items, &sum, f.branches)
			continue
		}
		var columns [][]uint32
		for _, pair := range f.Pairs {
			if tally.read(&f, pair); !byColumn {
				sum.addCherry(l, &tally)
				items = append(items, sum.take())
				continue
			}
			if columns == nil {
				columns = make([][]uint32, len(pair.X))
			}
			for _, m := range tally.matches {
				columns[m.column] = append(columns[m.column], uint32(l.match(int(m.bin), int(m.a), int(m.b))))
			}
		}
		for _, cells := range columns {
			for _, cell := range cells {
				sum.add(int(cell), 2)
			}
			if len(cells) > 0 {
				items = append(items, sum.take())
			}
		}
	}
	if len(items) == 0 {
		return nil, errors.New("em: there are no cherries with matched residues")
	}
	return items, nil
}

// haveBranches reports whether the ancestors of all the pairs were drawn.
func haveBranches(families []Cherries) bool {
	return !slices.ContainsFunc(families, func(f Cherries) bool { return f.branches == nil && len(f.Pairs) > 0 })
}

// appendBranchColumns appends an item for each column of a forest, which may be nil.
func (l cellLayout) appendBranchColumns(items []cherryItem, sum *itemBuilder, b *drawnBranches) []cherryItem {
	if b == nil {
		return items
	}
	bins := make([][]int, len(b.rates)) // by class, then node
	for k, rate := range b.rates {
		for _, node := range b.nodes {
			bin, _ := fastcherries.Nearest(l.times, rate*node.Time)
			bins[k] = append(bins[k], bin)
		}
	}
	for j, k := range b.rateOf {
		for v, node := range b.nodes {
			switch state := int(node.Row[j]); {
			case state >= l.alphabet.Size():
			case node.Parent < 0:
				sum.add(l.unmatched(state), 2)
			default:
				sum.add(l.match(bins[k][v], int(b.nodes[node.Parent].Row[j]), state), 2)
			}
		}
		if len(sum.used) > 0 {
			items = append(items, sum.take())
		}
	}
	return items
}

type itemBuilder struct {
	halves []uint32 // by cell
	used   []uint32
}

func (b *itemBuilder) add(cell int, halves uint32) {
	if b.halves[cell] == 0 && halves > 0 {
		b.used = append(b.used, uint32(cell))
	}
	b.halves[cell] += halves
}

func (b *itemBuilder) addCherry(l cellLayout, t *pairTally) {
	for _, m := range t.matches {
		b.add(l.match(int(m.bin), int(m.a), int(m.b)), 2)
	}
	for a, count := range t.unmatched[:t.states] {
		b.add(l.unmatched(a), 2*uint32(count))
	}
	for from := tkf.Start; from < tkf.End; from++ {
		for to := tkf.Match; to <= tkf.End; to++ {
			b.add(l.transition(t.bin, from, to), uint32(t.transitions[from][to]))
		}
	}
}

func (b *itemBuilder) take() cherryItem {
	item := make(cherryItem, len(b.used))
	for i, cell := range b.used {
		item[i], b.halves[cell] = cellCount{cell, b.halves[cell]}, 0
	}
	b.used = b.used[:0]
	return item
}

// composition returns the number of residues of each state in an item.
func (l cellLayout) composition(item cherryItem) []float64 {
	n := l.alphabet.Size()
	counts := make([]float64, n)
	for _, c := range item {
		switch cell := int(c.cell); {
		case cell < l.unmatched(0):
			counts[cell/n%n] += float64(c.halves) / 2
			counts[cell%n] += float64(c.halves) / 2
		case cell < l.unmatched(n):
			counts[cell%n] += float64(c.halves) / 2
		}
	}
	return counts
}

// logProbs sets dst[cell*classes+k] to the log probability of half a count.
func (l cellLayout) logProbs(dst []float64, m mixtureParams, k int) error {
	matrix, n := m.substs[k], l.alphabet.Size()
	set := func(cell int, p float64) { dst[cell*len(m.weights)+k] = math.Log(p) / 2 }
	p := make([]float64, n*n)
	for a := range n {
		set(l.unmatched(a), matrix.Freq(a))
	}
	for bin, t := range l.times {
		matrix.Transition(p, t)
		for ab, prob := range p {
			if a, b := ab/n, ab%n; l.onTrees {
				set(l.match(bin, a, b), prob)
			} else if a <= b {
				set(l.match(bin, a, b), matrix.Freq(a)*prob)
			}
		}
		if m.rates == nil {
			continue
		}
		branch, err := m.rates[k].At(t)
		if err != nil {
			return err
		}
		hmm, err := branch.PairHMM()
		if err != nil {
			return err
		}
		for from := tkf.Start; from < tkf.End; from++ {
			for to := tkf.Match; to <= tkf.End; to++ {
				set(l.transition(bin, from, to), hmm[from][to])
			}
		}
	}
	return nil
}

// Responsibilities are added as whole multiples of 1/shareUnit, so that the sums
// do not depend on which thread took which item.
const shareUnit = 1 << 28

// weightedCounts are the items' counts, weighted by the responsibility of a class.
type weightedCounts struct {
	items  []int64 // by class
	halves []int64 // by cell, then class
}

// A classifier is the E-step of a mixture over items.
type classifier struct {
	cellLayout
	threads int

	table   []float64
	workers []weightedCounts
}

// classify returns the log-likelihood, and totals that last until the next call.
func (c *classifier) classify(ctx context.Context, m mixtureParams, items []cherryItem) (weightedCounts, float64, error) {
	const chunk = 256
	classes, chunks := len(m.weights), (len(items)+chunk-1)/chunk
	if c.table == nil {
		c.table = make([]float64, c.size()*classes)
		for range parallel.Workers(c.threads, chunks) {
			c.workers = append(c.workers, weightedCounts{make([]int64, classes), make([]int64, len(c.table))})
		}
	}
	err := parallel.For(ctx, c.threads, classes, func(_, k int) error { return c.logProbs(c.table, m, k) })
	if err != nil {
		return weightedCounts{}, 0, err
	}
	for _, w := range c.workers {
		clear(w.items)
		clear(w.halves)
	}
	logWeights := make([]float64, classes)
	for k, w := range m.weights {
		logWeights[k] = math.Log(w)
	}
	sums := make([]float64, chunks)
	err = parallel.For(ctx, c.threads, chunks, func(worker, i int) error {
		posterior, shares := make([]float64, classes), make([]int64, classes)
		for _, item := range items[i*chunk : min((i+1)*chunk, len(items))] {
			copy(posterior, logWeights)
			score := c.posterior(posterior, item)
			if math.IsNaN(score) {
				return fmt.Errorf("em: some residues or changes of the cherries are %w", ctmc.ErrImpossible)
			}
			sums[i] += score
			for k, p := range posterior {
				shares[k] = int64(p*shareUnit + 0.5)
			}
			c.workers[worker].add(item, shares)
		}
		return nil
	})
	total := c.workers[0]
	for _, w := range c.workers[1:] {
		addInts(total.items, w.items)
		addInts(total.halves, w.halves)
	}
	return total, floats.Sum(sums), err
}

// posterior turns log weights into an item's responsibilities, and returns its
// log-likelihood.
func (c *classifier) posterior(p []float64, item cherryItem) float64 {
	n := len(p)
	for ; len(item) >= 2; item = item[2:] {
		a, b := c.table[int(item[0].cell)*n:][:n], c.table[int(item[1].cell)*n:][:n]
		ofA, ofB := float64(item[0].halves), float64(item[1].halves)
		for k := range p {
			p[k] += ofA*a[k] + ofB*b[k]
		}
	}
	for _, last := range item {
		floats.AddScaled(p, float64(last.halves), c.table[int(last.cell)*n:][:n])
	}
	const negligible = -40
	best, sum := slices.Max(p), 0.0
	for k, score := range p {
		if p[k] = 0; !(score-best < negligible) {
			p[k] = math.Exp(score - best)
			sum += p[k]
		}
	}
	floats.Scale(1/sum, p)
	return best + math.Log(sum)
}

func (t weightedCounts) add(item cherryItem, shares []int64) {
	n := len(shares)
	for k, share := range shares {
		if share == 0 { // as most are
			continue
		}
		t.items[k] += share
		halves := t.halves[k:]
		for _, c := range item {
			halves[int(c.cell)*n] += share * int64(c.halves)
		}
	}
}

func addInts(dst, src []int64) {
	for i, v := range src {
		dst[i] += v
	}
}

// tensor returns the counts of class k. The unmatched residues of all times are
// among the inserts of the first bin.
func (l cellLayout) tensor(totals weightedCounts, k int) CherryTensor {
	t, n := newTensor(l.alphabet, l.times), l.alphabet.Size()
	count := func(cell int) float64 { return float64(totals.halves[cell*len(totals.items)+k]) / (2 * shareUnit) }
	unmatched := t.Inserts
	if l.onTrees {
		unmatched = t.Roots
	}
	for a := range n {
		unmatched[a] = count(l.unmatched(a))
	}
	for bin := range l.times {
		square := t.Matches[bin*n*n:]
		for ab := range n * n {
			a, b := ab/n, ab%n
			if square[ab] = count(l.match(bin, a, b)); a != b && !l.onTrees {
				square[ab] /= 2
			}
		}
		for from := tkf.Start; from < tkf.End; from++ {
			for to := tkf.Match; to <= tkf.End; to++ {
				t.Transitions[bin][from][to] = count(l.transition(bin, from, to))
			}
		}
	}
	return t
}
