package indel

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// A beamBranch is the pair HMM from a first sequence to a given second one, with
// the second's equilibrium frequencies divided out.
type beamBranch struct {
	Descendant
	a, logA tkf.Transitions
	// The odds of a match, by position in the second and state of the first.
	odds, logOdds [][]float64
}

func newBeamBranch(m *tkf.Model, d Descendant) (*beamBranch, error) {
	logA, err := logPairHMM(m.Rates(), d.Time)
	if err != nil {
		return nil, err
	}
	b := &beamBranch{Descendant: d, logA: logA}
	for from, row := range logA {
		for to, x := range row {
			b.a[from][to] = math.Exp(x)
		}
	}
	subst := m.Subst()
	transition, freqs, size := subst.Transition(nil, d.Time), subst.Freqs(), subst.Size()
	type column struct{ odds, logOdds []float64 }
	columns := map[seq.Symbol]column{}
	for _, symbol := range d.Residues {
		c, ok := columns[symbol]
		if !ok {
			states := m.Alphabet().States(symbol)
			for a := range size {
				odds := max(sumOver(states, transition[a*size:])/max(sumOver(states, freqs), 1e-100), 1e-100)
				c.odds, c.logOdds = append(c.odds, odds), append(c.logOdds, finiteLog(odds))
			}
			columns[symbol] = c
		}
		b.odds, b.logOdds = append(b.odds, c.odds), append(b.logOdds, c.logOdds)
	}
	return b, nil
}

func sumOver(states uint64, values []float64) (sum float64) {
	for ; states != 0; states &= states - 1 {
		sum += values[bits.TrailingZeros64(states)]
	}
	return sum
}

// A lookAhead holds, for each i and j, the log weight of all that follows x[:i]
// and y[:j] in a pair HMM between two children, given a match there.
type lookAhead [][]float32

func newLookAhead(ctx context.Context, m *tkf.Model, x, y Descendant) (lookAhead, error) {
	b, err := newBeamBranch(m, Descendant{y.Residues, x.Time + y.Time})
	if err != nil {
		return nil, err
	}
	nx, ny, logA := len(x.Residues), len(y.Residues), &b.logA
	h := make(lookAhead, nx+1)
	// The row below: what follows a match, and a deletion.
	matched, deleted := slices.Repeat([]float64{logZero}, ny+2), slices.Repeat([]float64{logZero}, ny+1)
	logOdds := make([]float64, ny+1)
	for i := nx; i >= 0; i-- {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if i < nx {
			b.setLogOdds(logOdds, m.Subst(), x.Residues[i])
		}
		h[i] = make([]float32, ny+1)
		inserted, diagonal := logZero, logZero
		for j := ny; j >= 0; j-- {
			match, insert, del := diagonal+logOdds[j], inserted, deleted[j]
			diagonal = matched[j]
			if i == nx && j == ny {
				matched[j], inserted, deleted[j] = logA[tkf.Match][tkf.End], logA[tkf.Insert][tkf.End], logA[tkf.Delete][tkf.End]
			} else {
				top := max(match, insert, del)
				matched[j], inserted, deleted[j] = b.onward(top, math.Exp(match-top), math.Exp(insert-top), math.Exp(del-top))
			}
			h[i][j] = float32(matched[j])
		}
	}
	return h, nil
}

// onward returns the log weights of what follows a match, an insertion and a
// deletion, given the weights, over e^scale, of going on with each of the three.
func (b *beamBranch) onward(scale, match, insert, del float64) (afterMatch, afterInsert, afterDelete float64) {
	after := func(from tkf.State) float64 {
		row := &b.a[from]
		return scale + math.Log(row[tkf.Match]*match+row[tkf.Insert]*insert+row[tkf.Delete]*del)
	}
	return after(tkf.Match), after(tkf.Insert), after(tkf.Delete)
}

// setLogOdds sets dst to the log odds of matching symbol with each residue.
func (b *beamBranch) setLogOdds(dst []float64, subst *ctmc.Model, symbol seq.Symbol) {
	if int(symbol) < subst.Size() {
		for j, logOdds := range b.logOdds {
			dst[j] = logOdds[symbol]
		}
		return
	}
	states, freqs := subst.Alphabet().States(symbol), subst.Freqs()
	weighted, mass := make([]float64, len(freqs)), max(sumOver(states, freqs), 1e-100)
	for j, odds := range b.odds {
		dst[j] = finiteLog(sumOver(states, floats.MulTo(weighted, freqs, odds)) / mass)
	}
}

// A profile holds the forward values of an unfinished ancestor and one child, as
// logarithms. Cell k is for the ancestor's next letter leading to position first+k
// of the child. Other positions are negligible.
type profile struct {
	first int
	cells []profileCell
	end   float64 // for the ancestor and the child both ending here
}

type profileCell struct {
	match, del float64 // the next letter is matched, without its odds, or deleted
	promise    float64 // of the position that the last letter led to, looking ahead
}

// profileMargin is how far below the best, in nats, a position is given up. It
// must exceed the cost of opening a gap, which the look-ahead charges anew in the
// middle of one.
const profileMargin = 36

// advance returns the profile after one more letter of the ancestor, or that of
// the empty ancestor if from is nil. ahead gives the log weight of what follows a
// position.
func (b *beamBranch) advance(from *profile, letter seq.Symbol, ahead func(i int) float64) profile {
	arrived := tkf.Match
	if from == nil {
		arrived, from = tkf.Start, &profile{cells: []profileCell{{del: logZero}}}
	}
	next := profile{first: from.first, cells: make([]profileCell, 0, len(from.cells)+4), end: logZero}
	best, nextMatch, insert := logZero, logZero, logZero
	for k, i := 0, from.first; i <= len(b.Residues); k, i = k+1, i+1 {
		match, del := logZero, logZero
		if k < len(from.cells) {
			if match, del = from.cells[k].match, from.cells[k].del; i > 0 {
				match += b.logOdds[i-1][letter]
			}
		}
		top := max(match, insert, del)
		cell := profileCell{match: nextMatch, del: logZero, promise: top + ahead(i)}
		best = max(best, cell.promise)
		alive := top > logZero && cell.promise >= best-profileMargin
		if alive {
			m, in, d := math.Exp(match-top), math.Exp(insert-top), math.Exp(del-top)
			into := func(to tkf.State) float64 {
				return top + math.Log(m*b.a[arrived][to]+in*b.a[tkf.Insert][to]+d*b.a[tkf.Delete][to])
			}
			nextMatch, insert, cell.del = into(tkf.Match), into(tkf.Insert), into(tkf.Delete)
			if i == len(b.Residues) {
				next.end = into(tkf.End)
			}
		} else {
			nextMatch, insert = logZero, logZero
		}
		if next.cells = append(next.cells, cell); !alive && k >= len(from.cells) {
			break
		}
	}
	for next.cells[0].promise < best-profileMargin {
		next.first, next.cells = next.first+1, next.cells[1:]
	}
	for n := len(next.cells); n > 1 && next.cells[n-2].promise < best-profileMargin && next.cells[n-1].promise < best-profileMargin; n-- {
		next.cells = next.cells[:n-1]
	}
	return next
}
