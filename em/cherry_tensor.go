package em

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/fastcherries"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

func cherryTimes() []float64 {
	// Plain products round alike on every processor, so shards agree on them.
	times := make([]float64, 129)
	times[64] = 0.03
	for k := 1; k <= 64; k++ {
		times[64+k], times[64-k] = times[63+k]*1.1, times[65-k]/1.1
	}
	return times
}

// CherryTensor holds all that a TKF model sees of any number of cherries: their
// counts, in bins of time. Neither row of a cherry is the ancestor, so it counts
// a half in each direction. Sums of halves are exact, whatever their order.
type CherryTensor struct {
	Alphabet *seq.Alphabet // of n states
	Times    []float64     // of the bins, ascending

	// Matches counts state a over state b at [(bin*n+a)*n+b]. The bin is the
	// one nearest to the pair's time multiplied by the column's rate. A column
	// is left out if that is beyond the grid, or if a residue is ambiguous.
	Matches []float64
	// Roots is 0 for each state, unless the method was [Ancestors]. Matches
	// then runs from parent to child along the branches of trees, and Roots
	// counts the residues that the trees start with.
	Roots []float64
	// Inserts and Deletes count the unmatched residues of state a at [bin*n+a],
	// and Transitions those of the pair HMM, in the bin nearest the pair's time.
	// Between two matches the deletions are taken to come first.
	Inserts, Deletes []float64
	Transitions      []tkf.Transitions
}

// NewCherryTensor returns zero counts on CherryML's grid of times, 0.03·1.1^k for
// k from −64 to 64.
func NewCherryTensor(a *seq.Alphabet) CherryTensor { return newTensor(a, cherryTimes()) }

func newTensor(a *seq.Alphabet, times []float64) CherryTensor {
	n, bins := a.Size(), len(times)
	return CherryTensor{
		Alphabet: a, Times: times, Matches: make([]float64, bins*n*n), Roots: make([]float64, n),
		Inserts: make([]float64, bins*n), Deletes: make([]float64, bins*n), Transitions: make([]tkf.Transitions, bins),
	}
}

// Validate returns an error unless the times are positive and ascending, and the
// counts have the right shape and are finite and not negative.
func (t CherryTensor) Validate() error {
	if t.Alphabet == nil || len(t.Times) == 0 {
		return errors.New("em: the cherry counts have no alphabet or no times")
	}
	previous := 0.0
	for _, time := range t.Times {
		if !(time > previous) || math.IsInf(time, 0) {
			return fmt.Errorf("em: the times of the bins must be positive and ascending, but %g follows %g", time, previous)
		}
		previous = time
	}
	n, bins := t.Alphabet.Size(), len(t.Times)
	return errors.Join(
		checkSubstCounts("match counts", t.Matches, bins*n*n),
		checkSubstCounts("root counts", t.Roots, n),
		checkSubstCounts("insert counts", t.Inserts, bins*n),
		checkSubstCounts("delete counts", t.Deletes, bins*n),
		checkSubstCounts("transition counts", flattenTransitions(t.Transitions), bins*transitionCells),
	)
}

const (
	hmmStates       = int(tkf.End) + 1
	transitionCells = hmmStates * hmmStates
)

func flattenTransitions(bins []tkf.Transitions) []float64 {
	flat := make([]float64, 0, len(bins)*transitionCells)
	for bin := range bins {
		for from := range hmmStates {
			flat = append(flat, bins[bin][from][:]...)
		}
	}
	return flat
}

func (t CherryTensor) setTransitions(flat []float64) {
	for bin := range t.Transitions {
		for from := range hmmStates {
			flat = flat[copy(t.Transitions[bin][from][:], flat):]
		}
	}
}

// hasChange reports whether any match is of two different states.
func (t CherryTensor) hasChange() bool {
	n := t.Alphabet.Size()
	for i, count := range t.Matches {
		if count > 0 && i/n%n != i%n {
			return true
		}
	}
	return false
}

// add adds counts of the same shape.
func (t CherryTensor) add(other CherryTensor) {
	floats.Add(t.Matches, other.Matches)
	floats.Add(t.Roots, other.Roots)
	floats.Add(t.Inserts, other.Inserts)
	floats.Add(t.Deletes, other.Deletes)
	for bin := range t.Transitions {
		t.Transitions[bin].AddScaled(1, &other.Transitions[bin])
	}
}

// Count adds the cherries of a family, which must be in the tensor's alphabet.
// It adds nothing if it returns an error.
func (t CherryTensor) Count(c Cherries) error {
	if err := c.validate(t.Alphabet); err != nil {
		return err
	}
	t.count(&c)
	return nil
}

func (t CherryTensor) count(c *Cherries) {
	n := t.Alphabet.Size()
	tally := pairTally{states: n, times: t.Times}
	for _, pair := range c.Pairs {
		if tally.read(c, pair); c.branches != nil {
			tally.matches = tally.matches[:0]
		}
		for _, m := range tally.matches {
			square := t.Matches[int(m.bin)*n*n:]
			square[int(m.a)*n+int(m.b)] += 0.5
			square[int(m.b)*n+int(m.a)] += 0.5
		}
		for a, count := range tally.unmatched[:n] {
			t.Inserts[tally.bin*n+a] += count / 2
			t.Deletes[tally.bin*n+a] += count / 2
		}
		t.Transitions[tally.bin].AddScaled(0.5, &tally.transitions)
	}
	if c.branches != nil {
		t.countBranches(c.branches)
	}
}

func (c *Cherries) validate(a *seq.Alphabet) error {
	fail := func(format string, args ...any) error {
		return fmt.Errorf("em: the cherries of family %q: %s", c.Family, fmt.Sprintf(format, args...))
	}
	if len(c.RateOf) > 0 && int(slices.Max(c.RateOf)) >= len(c.Rates) {
		return fail("a column is in class %d of %d", int(slices.Max(c.RateOf))+1, len(c.Rates))
	}
	if slices.ContainsFunc(c.Rates, func(r float64) bool { return !(r >= 0) || math.IsInf(r, 0) }) {
		return fail("the rates %v must be finite and not negative", c.Rates)
	}
	symbols := seq.Symbol(a.NumSymbols())
	for i, p := range c.Pairs {
		columns := len(c.Pairs[0].X)
		if len(p.X) != columns || len(p.Y) != columns || c.Insert != nil && len(c.Insert) != columns || c.RateOf != nil && len(c.RateOf) != columns {
			return fail("the rows of pair %d, Insert and RateOf must all have %d columns", i+1, columns)
		}
		if !(p.Time >= 0) || math.IsInf(p.Time, 0) {
			return fail("pair %d has time %g", i+1, p.Time)
		}
		for j, x := range p.X {
			if max(x+1, p.Y[j]+1) > symbols { // a gap wraps around to 0
				return fail("column %d of pair %d is not in the %s alphabet", j+1, i+1, a)
			}
		}
	}
	return nil
}

// A pairTally is what one cherry adds to a tensor.
type pairTally struct {
	states int
	times  []float64

	bin         int // of the pair's own time
	matches     []binnedMatch
	unmatched   [seq.MaxStates]float64
	transitions tkf.Transitions // of both directions together
}

type binnedMatch struct {
	column int32
	bin    uint16
	a, b   uint8
}

func (t *pairTally) read(c *Cherries, pair Cherry) {
	*t = pairTally{states: t.states, times: t.times, matches: slices.Grow(t.matches[:0], len(pair.X))}
	t.bin, _ = fastcherries.Nearest(t.times, pair.Time)
	rates := c.Rates
	if c.RateOf == nil {
		rates = []float64{1}
	}
	var bins [256]uint16
	var inside [256]bool
	for k, rate := range rates[:min(len(rates), len(bins))] {
		bin, ok := fastcherries.Nearest(t.times, rate*pair.Time)
		bins[k], inside[k] = uint16(bin), ok
	}

	from, runs := tkf.Start, 0
	var onlyX, onlyY int
	for j, a := range pair.X {
		b := pair.Y[j]
		if a == seq.Gap || b == seq.Gap || c.Insert != nil && c.Insert[j] {
			onlyX += t.addUnmatched(a)
			onlyY += t.addUnmatched(b)
			continue
		}
		if from == tkf.Match && onlyX+onlyY == 0 {
			runs++
		} else {
			t.addGap(from, tkf.Match, onlyX, onlyY)
			from, onlyX, onlyY = tkf.Match, 0, 0
		}
		var class uint8
		if c.RateOf != nil {
			class = c.RateOf[j]
		}
		if inside[class] && int(max(a, b)) < t.states {
			t.matches = append(t.matches, binnedMatch{int32(j), bins[class], uint8(a), uint8(b)})
		}
	}
	t.addGap(from, tkf.End, onlyX, onlyY)
	t.transitions[tkf.Match][tkf.Match] += 2 * float64(runs)
}

// addUnmatched returns the number of residues in s, which is 0 for a gap.
func (t *pairTally) addUnmatched(s seq.Symbol) int {
	if s == seq.Gap {
		return 0
	}
	if int(s) < t.states {
		t.unmatched[s]++
	}
	return 1
}

// addGap adds the way from one state to another past the unmatched residues of
// the two rows, once with each row as the ancestor.
func (t *pairTally) addGap(from, to tkf.State, onlyX, onlyY int) {
	for _, lengths := range [2][2]int{{onlyX, onlyY}, {onlyY, onlyX}} {
		last := from
		for i, s := range [2]tkf.State{tkf.Delete, tkf.Insert} {
			if lengths[i] > 0 {
				t.transitions[last][s]++
				t.transitions[s][s] += float64(lengths[i] - 1)
				last = s
			}
		}
		t.transitions[last][to]++
	}
}
