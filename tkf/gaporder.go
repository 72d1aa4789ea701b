package tkf

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"
)

// logAnyGapOrder returns the log probability under the pair HMM a of all paths
// with the same matches as p.
func (p Path) logAnyGapOrder(a *Transitions) float64 {
	sum, from := 0.0, Start
	var gaps [End]int
	for _, s := range p {
		if s != Match {
			gaps[s]++
			continue
		}
		sum += logGap(a, from, Match, gaps)
		from, gaps = Match, [End]int{}
	}
	return sum + logGap(a, from, End, gaps)
}

// logGap returns the log probability of getting from one state to another by
// way of gaps[Insert] insertions and gaps[Delete] deletions in any order. An
// order is a series of alternating runs, and n gaps split into k runs in
// C(n−1, k−1) ways.
func logGap(a *Transitions, from, to State, gaps [End]int) float64 {
	if gaps[Insert]+gaps[Delete] == 0 {
		return math.Log(a[from][to])
	}
	logRuns := func(s State, runs int) float64 {
		if runs > gaps[s] || runs == 0 && gaps[s] > 0 {
			return math.Inf(-1)
		}
		if runs == 0 {
			return 0
		}
		ways := combin.LogGeneralizedBinomial(float64(gaps[s]-1), float64(runs-1))
		return ways + timesLog(float64(gaps[s]-runs), a[s][s])
	}
	var terms []float64
	for _, order := range [2][2]State{{Insert, Delete}, {Delete, Insert}} {
		first, second := order[0], order[1]
		for runs := 1; runs <= 2*min(gaps[Insert], gaps[Delete])+1; runs++ {
			last := order[(runs-1)%2]
			terms = append(terms, math.Log(a[from][first])+math.Log(a[last][to])+
				logRuns(first, (runs+1)/2)+logRuns(second, runs/2)+
				timesLog(float64(runs/2), a[first][second])+timesLog(float64((runs-1)/2), a[second][first]))
		}
	}
	return floats.LogSumExp(terms)
}
