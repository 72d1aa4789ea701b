package svi

import (
	"math"
	"slices"
)

// Hellinger returns ‖√p − √q‖/√2 for two distributions of one length. It is 0
// if they are equal and 1 if no outcome is possible under both. Moving a small
// mass δ between outcomes of probabilities a and b gives δ·√((1/a + 1/b)/8).
func Hellinger(p, q []float64) float64 {
	sum := 0.0
	for i := range p {
		d := math.Sqrt(p[i]) - math.Sqrt(q[i])
		sum += d * d
	}
	return math.Sqrt(sum / 2)
}

// MatchedDistance compares two lists of as many distributions, whatever their
// order. It pairs a[i] with b[match[i]] so that the mean [Hellinger] distance is
// least, and returns that mean.
func MatchedDistance(a, b [][]float64) (distance float64, match []int) {
	cost := make([][]float64, len(a))
	for i := range a {
		for j := range a {
			d := Hellinger(a[i], b[j])
			if !(d <= 1) { // not distributions, which must not stall the search
				d = 1
			}
			cost[i] = append(cost[i], d)
		}
	}
	match = assign(cost)
	for i, j := range match {
		distance += cost[i][j] / float64(len(a))
	}
	return distance, match
}

// assign returns the column of each row in the cheapest assignment, by the
// Hungarian method (Kuhn 1955): each row in turn enters along a shortest path
// of costs less prices.
func assign(cost [][]float64) []int {
	const none = -1
	n := len(cost)
	columnOf, rowOf := slices.Repeat([]int{none}, n), slices.Repeat([]int{none}, n)
	rowPrice, columnPrice := make([]float64, n), make([]float64, n)
	for entering := range n {
		slack := slices.Repeat([]float64{math.Inf(1)}, n)
		from, reached := make([]int, n), make([]bool, n)
		column := none
		for row := entering; row != none; row = rowOf[column] {
			column = none
			for j := range n {
				if reached[j] {
					continue
				}
				if c := cost[row][j] - rowPrice[row] - columnPrice[j]; c < slack[j] {
					slack[j], from[j] = c, row
				}
				if column == none || slack[j] < slack[column] {
					column = j
				}
			}
			least := slack[column]
			rowPrice[entering] += least
			for j := range n {
				if reached[j] {
					rowPrice[rowOf[j]] += least
					columnPrice[j] -= least
				} else {
					slack[j] -= least
				}
			}
			reached[column] = true
		}
		for column != none {
			row := from[column]
			rowOf[column] = row
			column, columnOf[row] = columnOf[row], column
		}
	}
	return columnOf
}
