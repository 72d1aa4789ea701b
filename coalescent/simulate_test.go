package coalescent_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/ramus-phylo/ramus/coalescent"
)

func checkMean(t *testing.T, name string, values []float64, want float64) {
	t.Helper()
	mean, sd := stat.MeanStdDev(values, nil)
	if math.Abs(mean-want) > 4*sd/math.Sqrt(float64(len(values))) {
		t.Errorf("%s has the mean %g, want %g", name, mean, want)
	}
}

func TestSimulationMatchesTheory(t *testing.T) {
	const tips, size = 6, 1.5
	rng := rand.New(rand.NewPCG(7, 8))
	var heights []float64
	spectrum := make([][]float64, tips)
	for i := range 10_000 {
		g, _, err := coalescent.Simulate(rng, tips, coalescent.Exponential(size, 0))
		if err != nil {
			t.Fatal(err)
		}
		heights = append(heights, g.Height())
		for k := range spectrum {
			spectrum[k] = append(spectrum[k], 0)
		}
		for _, set := range g.Carriers() {
			spectrum[len(set)][i]++
		}
	}
	checkMean(t, "the TMRCA", heights, 2*size*(1-1.0/tips))
	for k := 1; k < tips; k++ {
		checkMean(t, "a class of the frequency spectrum", spectrum[k], 2*size/float64(k))
	}
}

func TestRunawaySimulationFails(t *testing.T) {
	if _, _, err := coalescent.Simulate(rand.New(rand.NewPCG(1, 1)), 40, coalescent.Exponential(100, 5)); err == nil {
		t.Error("no error for sizes that overflow")
	}
}

func TestFMatrixCountsSpanningBranches(t *testing.T) {
	const n = 9
	g, _, _ := coalescent.Simulate(rand.New(rand.NewPCG(9, 9)), n, coalescent.Exponential(1, 0))
	for i, row := range g.FMatrix() {
		for j, got := range row {
			want := int32(0)
			for rank, pair := range g.Children {
				for _, child := range pair {
					if g.Times[rank] >= g.Times[n-2-j] && g.Time(int(child)) < g.Times[n-2-i] {
						want++
					}
				}
			}
			if got != want {
				t.Errorf("F[%d][%d] = %d, want %d", i, j, got, want)
			}
		}
	}
}

func TestSequencesCarryTheMutations(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	g, _, _ := coalescent.Simulate(rng, 5, coalescent.Exponential(4, 0))
	tips, root, err := g.Sequences(rng, []string{"a", "b", "c", "d", "e"}, 200)
	if err != nil {
		t.Fatal(err)
	}
	var rows []string
	for _, row := range tips.Rows {
		rows = append(rows, row.Letters)
	}
	var got [][]int
	for _, site := range must(coalescent.Filter(alignment(append(rows, root)...), coalescent.FilterOptions{Root: "f"})).Kept {
		got = append(got, site.Carriers)
	}
	if !slices.Equal(splits(got, 5, true), splits(g.Carriers(), 5, true)) {
		t.Errorf("sites %v, want %v", got, g.Carriers())
	}
}
