package msa

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// A dense library holds every probability, by the residues' numbers.
type dense struct {
	*Library
	prob [][]float64
}

// randomLibrary has rows that sum to less than 1, and crossing matches.
func randomLibrary(t *rapid.T) (dense, *rand.Rand) {
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	lengths, firsts := make([]int, 2+rng.IntN(11)), []int{0}
	for x := range lengths {
		lengths[x] = 1 + rng.IntN(4)
		firsts = append(firsts, firsts[x]+lengths[x])
	}
	d := dense{prob: make([][]float64, firsts[len(lengths)])}
	for r := range d.prob {
		d.prob[r] = make([]float64, len(d.prob))
	}
	var err error
	d.Library, err = NewLibrary(t.Context(), lengths, AllPairs(len(lengths)), 1e6, 1, func(_ int, dst []Match, x, y int) ([]Match, error) {
		for _, k := range rng.Perm(lengths[x] * lengths[y]) {
			if i, j := k/lengths[y], k%lengths[y]; i == j || rng.IntN(4) == 0 {
				p := math.Round(certain*(0.02+0.22*rng.Float64())) / certain
				d.prob[firsts[x]+i][firsts[y]+j], d.prob[firsts[y]+j][firsts[x]+i] = p, p
				dst = append(dst, Match{I: int32(i), J: int32(j), Prob: float32(p)})
			}
		}
		return dst, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return d, rng
}

// total checks that a is an alignment, and sums the probabilities of its pairs.
func (d dense) total(t *rapid.T, a *Alignment) (sum float64) {
	rows := a.Columns()
	for _, row := range rows {
		if row[0] < 0 || !slices.IsSorted(row) || len(slices.Compact(slices.Clone(row))) < len(row) {
			t.Fatalf("a row has the columns %v", row)
		}
	}
	columns := slices.Concat(rows...)
	for r, c := range columns {
		for s := range r {
			if columns[s] == c {
				sum += d.prob[r][s]
			}
		}
	}
	if slices.Sort(columns); len(slices.Compact(columns)) != a.Width() {
		t.Fatalf("%v leaves some of %d columns empty", rows, a.Width())
	}
	return sum
}

func TestChainIsNeedlemanWunsch(t *testing.T) {
	var c chain
	rapid.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		var cells []cell
		var best [13][13]float64
		for i := range int32(12) {
			for j := range int32(12) {
				gain := 0.0
				if rng.IntN(4) == 0 {
					gain = float64(1 + rng.IntN(9))
					cells = append(cells, cell{i, j, float32(gain)})
				}
				best[i+1][j+1] = max(best[i][j]+gain, best[i][j+1], best[i+1][j])
			}
		}
		total, traced, last := c.solve(cells, 12), 0.0, cell{i: -1, j: -1}
		for _, next := range c.trace(cells) {
			if next.i <= last.i || next.j <= last.j {
				t.Fatalf("%v follows %v", next, last)
			}
			traced, last = traced+float64(next.gain), next
		}
		if want := best[12][12]; total != want || traced != want {
			t.Fatalf("the total is %g and the trace has %g, want %g", total, traced, want)
		}
	})
}

func TestConsistencyMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, _ := randomLibrary(t)
		if err := d.MakeConsistent(t.Context()); err != nil {
			t.Fatal(err)
		}
		for r, row := range d.prob {
			for _, e := range d.of(int32(r)) {
				want := 2 * row[e.to]
				for z, p := range row {
					want += p * d.prob[z][e.to]
				}
				if want *= certain / float64(d.sequences()); math.Abs(float64(e.score)-want) > 0.501 {
					t.Fatalf("residues %d and %d score %d, want %g", r, e.to, e.score, want)
				}
			}
		}
	})
}

func TestRefinementNeverLoses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, rng := randomLibrary(t)
		a, err := d.Progressive(t.Context(), d.Guide())
		if rng.IntN(2) == 0 {
			a, err = d.Anneal(t.Context(), 0.2*rng.Float32())
		}
		if err != nil {
			t.Fatal(err)
		}
		for range 5 {
			before := d.total(t, a)
			if a.RejoinRandom(rng); d.total(t, a) < before-1e-6 {
				t.Fatalf("the sum fell from %g to %g", before, d.total(t, a))
			}
		}
	})
}

// Each merge raises the expectation of 2·(correct pairs) + G·(correct gaps).
func TestAnnealingGains(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, rng := randomLibrary(t)
		factor := 0.3 * rng.Float64()
		a, err := d.Anneal(t.Context(), float32(factor))
		if err != nil {
			t.Fatal(err)
		}
		gain := map[int32]float64{}
		for r, row := range d.prob {
			for s, column := range a.column {
				if s == r || column != a.column[r] {
					continue
				}
				unmatched := 1.0
				for _, p := range row[d.first[d.owner[s]]:d.first[d.owner[s]+1]] {
					unmatched -= p
				}
				gain[column] += row[s] - factor*unmatched
			}
		}
		for column, g := range gain {
			if g < -1e-5 {
				t.Fatalf("column %d loses %g", column, -g)
			}
		}
	})
}

func TestSampledPairsConnectNeighbors(t *testing.T) {
	// Ten clusters on a line, so that near neighbors alone would not connect them.
	const n = 200
	place := func(x int) float64 { return float64(x + x/20*100) }
	pairs, err := SamplePairs(context.Background(), rand.New(rand.NewPCG(1, 1)), n, 4, 2, func(x, y int) float32 {
		return float32(math.Abs(place(x) - place(y)))
	})
	if err != nil || len(pairs) > 4*n {
		t.Fatalf("%d pairs, and %v", len(pairs), err)
	}
	for x := range int32(n - 1) {
		if !slices.Contains(pairs, Pair{x, x + 1}) {
			t.Errorf("%d and %d are not paired", x, x+1)
		}
	}
}
