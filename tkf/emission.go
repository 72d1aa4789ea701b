package tkf

import (
	"math/bits"
	"slices"

	"github.com/ramus-phylo/ramus/internal/reuse"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/pairhmm"
	"github.com/ramus-phylo/ramus/seq"
)

// emissions translates between a pair's symbols and the letters of the dynamic
// programming. The letters are the states, then each ambiguity code that the
// pair holds.
type emissions struct {
	model     *siteModel
	codes     []seq.Symbol // of the letters past the states
	sets      []uint64     // the states that each letter allows
	masses    []float64    // each letter's frequency
	perMass   []float64    // its inverse; 0 for 0
	p, odds   []float64    // P(t) over states, and match odds over letters
	unmatched []float64
}

// spell sets the sequences and odds of problem.
func (e *emissions) spell(problem *pairhmm.Problem, m *siteModel, pair *Pair) {
	states := len(m.freqs)
	e.model, e.codes = m, e.codes[:0]
	problem.X, problem.Y = e.letters(problem.X[:0], pair.X), e.letters(problem.Y[:0], pair.Y)
	n := states + len(e.codes)
	e.sets, e.masses, e.perMass = reuse.Sized(e.sets, n), reuse.Sized(e.masses, n), reuse.Sized(e.perMass, n)
	for k := range n {
		if k < states {
			e.sets[k] = 1 << k
		} else {
			e.sets[k] = m.subst.Alphabet().States(e.codes[k-states])
		}
		e.masses[k], e.perMass[k] = m.mass(e.sets[k]), 0
		if e.masses[k] > 0 {
			e.perMass[k] = 1 / e.masses[k]
		}
	}

	e.p = m.subst.Transition(reuse.Sized(e.p, states*states), pair.Time)
	e.odds = reuse.Sized(e.odds, n*n)
	for x := range n {
		row, plain := e.odds[x*n:][:n], 0
		if x < states {
			plain = states
			for y, p := range e.p[x*states:][:states] {
				row[y] = p * e.perMass[y]
			}
		}
		for y := plain; y < n; y++ {
			row[y] = e.joint(x, y) * e.perMass[x] * e.perMass[y]
		}
	}
	problem.Letters, problem.Odds = n, e.odds
}

func (e *emissions) letters(dst []int32, symbols []seq.Symbol) []int32 {
	states := len(e.model.freqs)
	for _, s := range symbols {
		letter := int(s)
		if letter >= states {
			k := slices.Index(e.codes, s)
			if k < 0 {
				k, e.codes = len(e.codes), append(e.codes, s)
			}
			letter = states + k
		}
		dst = append(dst, int32(letter))
	}
	return dst
}

// eachStatePair visits the states that letters x and y allow, with their
// probability π(a)·P(a,b) as a match.
func (e *emissions) eachStatePair(x, y int, visit func(a, b int, prob float64)) {
	freqs := e.model.freqs
	for as := e.sets[x]; as != 0; as &= as - 1 {
		a := bits.TrailingZeros64(as)
		for bs := e.sets[y]; bs != 0; bs &= bs - 1 {
			b := bits.TrailingZeros64(bs)
			visit(a, b, freqs[a]*e.p[a*len(freqs)+b])
		}
	}
}

func (e *emissions) joint(x, y int) (sum float64) {
	e.eachStatePair(x, y, func(_, _ int, prob float64) { sum += prob })
	return sum
}

// resolve sets dst from the counts of the dynamic programming on x.
func (e *emissions) resolve(dst *Counts, raw *pairhmm.Counts, x []int32) {
	n := len(e.sets)
	e.unmatched = reuse.Zeroed(e.unmatched, n)
	for _, letter := range x {
		e.unmatched[letter]++
	}
	for k, count := range e.unmatched {
		deleted := max(count-floats.Sum(raw.Matches[k*n:][:n]), 0)
		e.unmatched[k] = deleted + raw.Inserts[k]
	}
	dst.Transitions = raw.Trans
	e.share(dst, raw.Matches, e.unmatched)
}

// share turns counts of letters into counts of states, sharing those of an
// ambiguity code among its states by their posterior probability.
func (e *emissions) share(dst *Counts, matches, unmatched []float64) {
	freqs := e.model.freqs
	states, n := len(freqs), len(e.sets)
	dst.Matches, dst.Unmatched = reuse.Sized(dst.Matches, states*states), reuse.Sized(dst.Unmatched, states)
	copy(dst.Unmatched, unmatched)
	for a := range states {
		copy(dst.Matches[a*states:][:states], matches[a*n:])
	}

	for k := states; k < n; k++ {
		for set := e.sets[k]; set != 0; set &= set - 1 {
			a := bits.TrailingZeros64(set)
			dst.Unmatched[a] += unmatched[k] * e.perMass[k] * freqs[a]
		}
		for other := range n {
			e.shareMatches(dst.Matches, k, other, matches[k*n+other])
			if other < states {
				e.shareMatches(dst.Matches, other, k, matches[other*n+k])
			}
		}
	}
}

func (e *emissions) shareMatches(dst []float64, x, y int, count float64) {
	if count > 0 {
		share := count / e.joint(x, y)
		e.eachStatePair(x, y, func(a, b int, prob float64) { dst[a*len(e.model.freqs)+b] += share * prob })
	}
}
