package coalescent

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/ramus-phylo/ramus/seq"
)

// A Demography gives the population size throughout an interval, from its rank
// and the time at which it starts.
type Demography func(interval int, start float64) float64

// Exponential returns the demography N₀·exp(slope·start) of Specht and Palacios
// (2025). Time runs backwards, so a negative slope is a growing population, and
// 0 is a constant one.
func Exponential(size, slope float64) Demography {
	return func(_ int, start float64) float64 { return size * math.Exp(slope*start) }
}

// Simulate draws a genealogy from the coalescent, with a Poisson number of
// mutations on each branch, and returns it with the size of each interval. It
// fails if the tree is so long that it would have more than [MaxSites]
// mutations, as often happens when the population was far larger in the past.
func Simulate(rng *rand.Rand, tips int, size Demography) (*Genealogy, []float64, error) {
	if err := checkSize(tips, 0); err != nil {
		return nil, nil, err
	}
	g := newGenealogy(tips)
	sizes := make([]float64, tips-1)
	lineages := make([]int32, tips)
	for tip := range lineages {
		lineages[tip] = int32(tip)
	}
	now, length := 0.0, 0.0
	for j := range sizes {
		sizes[j] = size(j, now)
		if err := checkPopulation(sizes[j]); err != nil {
			return nil, nil, fmt.Errorf("%w, at time %g", err, now)
		}
		wait := rng.ExpFloat64() * sizes[j] / pairs(tips-j)
		now += wait
		if length += wait * float64(tips-j); length > MaxSites {
			return nil, nil, fmt.Errorf("coalescent: the simulated tree is too long for the limit of %d sites: the size reached %g", MaxSites, sizes[j])
		}
		g.join(rng, &lineages, j, now, 1)
	}
	return g, sizes, nil
}

// join makes the coalescence of rank j from a random pair of lineages.
func (g *Genealogy) join(rng *rand.Rand, lineages *[]int32, j int, now, rate float64) {
	g.Times[j] = now
	for side := range g.Children[j] {
		v := takeRandom(rng, lineages)
		g.Children[j][side] = v
		g.Mutations[v] = int32(distuv.Poisson{Lambda: rate * (now - g.Time(int(v))), Src: rng}.Rand())
	}
	*lineages = append(*lineages, int32(g.NumTips()+j))
}

// Simulate draws a genealogy of tips with the given ages under h. A sequence
// mutates at the given rate. It fails if the tree is so long that it would have
// more than [MaxSites] mutations, or has no root because h rises without end.
func (h *History) Simulate(rng *rand.Rand, ages []float64, rate float64) (*Genealogy, error) {
	tips := len(ages)
	if err := cmp.Or(checkSize(tips, 0), checkAges(ages, tips), h.Validate(tips)); err != nil {
		return nil, err
	}
	if !(rate > 0) {
		return nil, fmt.Errorf("coalescent: the mutation rate %g is not positive", rate)
	}
	g := newGenealogy(tips)
	g.Ages = slices.Clone(ages)
	waiting := make([]int32, tips)
	for tip := range waiting {
		waiting[tip] = int32(tip)
	}
	slices.SortStableFunc(waiting, func(a, b int32) int { return cmp.Compare(ages[a], ages[b]) })
	var lineages []int32
	for j, now, length := 0, 0.0, 0.0; j < tips-1; {
		next := math.Inf(1)
		if len(lineages) > 1 {
			next = h.after(now, rng.ExpFloat64()/pairs(len(lineages)), j)
		}
		arrives := len(waiting) > 0 && ages[waiting[0]] <= next
		if arrives {
			next = ages[waiting[0]]
		}
		if length += (next - now) * float64(len(lineages)); !(rate*length <= MaxSites) {
			return nil, fmt.Errorf("coalescent: the simulated tree is too long for the limit of %d sites: it reached the time %g", MaxSites, next)
		}
		if now = next; arrives {
			lineages, waiting = append(lineages, waiting[0]), waiting[1:]
		} else {
			g.join(rng, &lineages, j, now, rate)
			j++
		}
	}
	return g, nil
}

// Sequences returns DNA of the given length for each tip and for the root, which
// is random. Each mutation changes a site of its own to another base. It panics
// unless each tip has a name.
func (g *Genealogy) Sequences(rng *rand.Rand, names []string, length int) (tips seq.Alignment, root string, err error) {
	const bases = "ACGT"
	carriers := g.Carriers()
	if length < max(1, len(carriers)) {
		return seq.Alignment{}, "", fmt.Errorf("coalescent: %d sites are too few for %d mutations", length, len(carriers))
	}
	ancestor := make([]byte, length)
	for i := range ancestor {
		ancestor[i] = bases[rng.IntN(4)]
	}
	rows := make([][]byte, g.NumTips())
	for tip := range rows {
		rows[tip] = append([]byte(nil), ancestor...)
	}
	for s, column := range rng.Perm(length)[:len(carriers)] {
		derived := ancestor[column]
		for derived == ancestor[column] {
			derived = bases[rng.IntN(4)]
		}
		for _, tip := range carriers[s] {
			rows[tip][column] = derived
		}
	}
	for tip, row := range rows {
		tips.Rows = append(tips.Rows, seq.Sequence{Name: names[tip], Letters: string(row)})
	}
	return tips, string(ancestor), nil
}
