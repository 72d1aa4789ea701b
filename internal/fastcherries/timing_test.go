package fastcherries

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ramus-phylo/ramus/internal/reuse"
)

// f81 has its transition probabilities in closed form.
var f81 = Model{States: 4, Freqs: f81Freqs, Transition: func(p []float64, t float64) []float64 {
	p = reuse.Sized(p, 16)
	for ab := range p {
		p[ab] = f81Prob(uint16(ab/4), uint16(ab%4), t)
	}
	return p
}, Times: func() (times []float64) {
	for k := -40; k <= 50; k++ {
		times = append(times, 0.03*math.Pow(1.1, float64(k)))
	}
	return times
}()}

var f81Freqs = []float64{0.1, 0.2, 0.3, 0.4}

func f81Prob(a, b uint16, t float64) float64 {
	stay := math.Exp(-t / 0.7)
	if a == b {
		return stay + (1-stay)*f81Freqs[b]
	}
	return (1 - stay) * f81Freqs[b]
}

// evolvePairs gives column j the rate rates[j%len(rates)].
func evolvePairs(rng *rand.Rand, n, columns int, time float64, rates []float64) [][2][]uint16 {
	pairs := make([][2][]uint16, n)
	for i := range pairs {
		for j := range columns {
			a := draw(rng, f81Freqs)
			b := draw(rng, f81.Transition(nil, time*rates[j%len(rates)])[4*a:][:4])
			pairs[i][0], pairs[i][1] = append(pairs[i][0], uint16(a)), append(pairs[i][1], uint16(b))
		}
	}
	return pairs
}

func TestNearestIsInRatio(t *testing.T) {
	for _, c := range []struct {
		x      float64
		index  int
		inside bool
	}{{0, 0, false}, {1, 0, true}, {1.9, 0, true}, {2.1, 1, true}, {16, 2, true}, {17, 2, false}} {
		if i, inside := Nearest([]float64{1, 4, 16}, c.x); i != c.index || inside != c.inside {
			t.Errorf("%v gave %d, %v", c.x, i, inside)
		}
	}
}

func TestMaximizeEndsWhereNoTimeOrRateCanGain(t *testing.T) {
	const columns, rounding = 121, 1e-3
	rates := GeometricRates(4)
	pairs := evolvePairs(rand.New(rand.NewPCG(1, 1)), 11, columns, 0.2, rates)
	pairs[3][0][5] = 0xffff
	timer := NewTimer[uint16]([]*Table{NewTable(f81, rates)})
	timer.Load(pairs, nil)
	timer.Maximize(t.Context(), make([]float64, columns))

	objective := func() (sum float64) {
		for j, k := range timer.classes {
			sum += 2*math.Log(rates[k]) - 3*rates[k]
			for i, pair := range pairs {
				if a, b, time := pair[0][j], pair[1][j], rates[k]*f81.Times[timer.times[i]]; a < 4 {
					sum += math.Log(f81Prob(a, b, time) * f81Prob(b, a, time))
				}
			}
		}
		return sum
	}
	best := objective()
	for i, chosen := range timer.times {
		for time := range f81.Times {
			if timer.times[i] = time; objective() > best+rounding {
				t.Errorf("pair %d is better at time %d than at %d", i, time, chosen)
			}
		}
		timer.times[i] = chosen
	}
	for j, chosen := range timer.classes {
		for k := range rates {
			if timer.classes[j] = uint8(k); objective() > best+rounding {
				t.Errorf("column %d is better in class %d than in %d", j, k, chosen)
			}
		}
		timer.classes[j] = chosen
	}
}

func TestDrawFindsTheTableAndTheTimes(t *testing.T) {
	const pairs, columns, time = 40, 1000, 0.2
	spreads := [][]float64{{0.9, 1.1}, {0.5, 1.5}, {0.1, 1.9}}
	var tables []*Table
	for _, rates := range spreads {
		tables = append(tables, NewTable(f81, rates))
	}
	rng, timer := rand.New(rand.NewPCG(1, 1)), NewTimer[uint16](tables)
	for want, rates := range spreads {
		timer.Load(evolvePairs(rng, pairs, columns, time, rates), nil)
		timer.Draw(t.Context(), rng)
		times, _, _ := timer.Result()
		mean := 0.0
		for _, estimate := range times {
			mean += estimate / pairs
		}
		// About 7,000 changes give the mean a standard error of 1.4%.
		if got := slices.Index(tables, timer.table); got != want || math.Abs(mean/time-1) > 0.045 {
			t.Errorf("rates %v gave table %d and a mean time of %v", rates, got, mean)
		}
	}
}

// Every column is the same, so the columns are draws from one posterior.
func TestAncestorsFollowTheEnumeratedPosterior(t *testing.T) {
	const columns = 40_000
	short, long := f81.Times[60], f81.Times[72]
	tip := func(parent int, time float64, state uint16) Node[uint16] {
		return Node[uint16]{parent, time, true, slices.Repeat([]uint16{state}, columns)}
	}
	forest := []Node[uint16]{
		{Parent: -1}, tip(0, long, 0), tip(0, short, 3), {Parent: 0, Time: long},
		tip(3, short, 1), tip(3, long, 0), tip(3, short, 0xffff),
	}
	timer := NewTimer[uint16]([]*Table{NewTable(f81, []float64{1})})
	timer.Load([][2][]uint16{{forest[1].Row, forest[2].Row}}, []float64{short + long})
	timer.DrawAncestors(t.Context(), rand.New(rand.NewPCG(1, 1)), forest)

	var drawn, weights [4][4]float64
	for j, root := range forest[0].Row {
		drawn[root][forest[3].Row[j]]++
	}
	total := 0.0
	for a := range uint16(4) {
		for b := range uint16(4) {
			weights[a][b] = f81Freqs[a] * f81Prob(a, 0, long) * f81Prob(a, 3, short) * f81Prob(a, b, long) * f81Prob(b, 1, short) * f81Prob(b, 0, long)
			total += weights[a][b]
		}
	}
	for ab := range 16 {
		if got, want := drawn[ab/4][ab%4], columns*weights[ab/4][ab%4]/total; math.Abs(got-want) > 4*math.Sqrt(want) {
			t.Errorf("states %d and %d were drawn %v times, want %.0f", ab/4, ab%4, got, want)
		}
	}
}
