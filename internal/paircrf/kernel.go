package paircrf

// A kernel does the cells of one antidiagonal, which do not depend on each
// other. With y stored backward, those cells lie at consecutive places of both
// sequences, and x and y start at the first of them.
//
// Each side is a run of planes, stride apart. The first three carry values from
// a cell to the next one in its row (x) or column (y), and are updated in place.
// The tape holds what the backward pass needs of the forward one: a block of
// four vectors for every eight cells. A kernel always finishes its last block,
// so it leaves rubbish in up to seven places past the antidiagonal's end.
type kernel struct {
	// forward works in units of the total weight of the cell up and to the left.
	forward func(tape, x, y []float32, stride int, gaps *[2][2]float32, table []float32)
	// backward replaces the probability of the match down and to the right of
	// each cell by the cell's own, and sets a bit of hits if that reaches least.
	backward func(tape, x, y []float32, stride int, gaps *[2][2]float32, probs []float32, least float32, hits []byte)
}

const lanes = 8

// The planes of a side.
const (
	linkPlane  = iota // the total weight of the last cell
	shortPlane        // the weight of going on in a short gap
	longPlane
	flexPlane
	letterPlane // those of x and y add up to an index of the table
	biasPlane
	planes
)

// The vectors of a block of tape.
const (
	tapedOdds    = iota * lanes
	tapedPerLeft // one over the total weight of the cell to the left
	tapedPerUp
	tapedTotal
	block
)

// negligible is a floor on probabilities, above the slow denormal numbers.
const negligible = 0x1p-60

var portableKernel = &kernel{forwardGo, backwardGo}

func vectorAt(s []float32, at int) *[lanes]float32 { return (*[lanes]float32)(s[at:]) }

// carriers are the vectors of a side that the two passes use.
type carriers struct{ link, short, long, flex *[lanes]float32 }

func carriersAt(side []float32, stride, at int) carriers {
	return carriers{
		vectorAt(side, linkPlane*stride+at), vectorAt(side, shortPlane*stride+at),
		vectorAt(side, longPlane*stride+at), vectorAt(side, flexPlane*stride+at),
	}
}

func forwardGo(tape, x, y []float32, stride int, gaps *[2][2]float32, table []float32) {
	short, long := gaps[0], gaps[1]
	for at := 0; len(tape) > 0; at, tape = at+lanes, tape[block:] {
		t, row, col := (*[block]float32)(tape), carriersAt(x, stride, at), carriersAt(y, stride, at)
		xLetter, yLetter := vectorAt(x, letterPlane*stride+at), vectorAt(y, letterPlane*stride+at)
		xBias, yBias := vectorAt(x, biasPlane*stride+at), vectorAt(y, biasPlane*stride+at)
		for k := range lanes {
			perLeft, perUp := 1/row.link[k], 1/col.link[k]
			odds := table[int(xLetter[k]+yLetter[k])] * xBias[k] * yBias[k]
			total := odds + row.short[k] + col.short[k] + row.long[k] + col.long[k]
			opening := odds * row.flex[k] * col.flex[k]
			row.short[k] = (short[0]*opening + short[1]*row.short[k]) * perUp
			col.short[k] = (short[0]*opening + short[1]*col.short[k]) * perLeft
			row.long[k] = (long[0]*opening + long[1]*row.long[k]) * perUp
			col.long[k] = (long[0]*opening + long[1]*col.long[k]) * perLeft
			row.link[k], col.link[k] = total*perUp, total*perLeft
			t[tapedOdds+k], t[tapedPerLeft+k], t[tapedPerUp+k], t[tapedTotal+k] = odds, perLeft, perUp, total
		}
	}
}

func backwardGo(tape, x, y []float32, stride int, gaps *[2][2]float32, probs []float32, least float32, hits []byte) {
	short, long := gaps[0], gaps[1]
	for at := 0; len(tape) > 0; at, tape = at+lanes, tape[block:] {
		t, row, col := (*[block]float32)(tape), carriersAt(x, stride, at), carriersAt(y, stride, at)
		prob, mask := vectorAt(probs, at), byte(0)
		for k := range lanes {
			next := (prob[k] + negligible) / t[tapedTotal+k]
			rowShort, rowLong := row.short[k]*t[tapedPerUp+k], row.long[k]*t[tapedPerUp+k]
			colShort, colLong := col.short[k]*t[tapedPerLeft+k], col.long[k]*t[tapedPerLeft+k]
			row.short[k], row.long[k] = next+short[1]*rowShort, next+long[1]*rowLong
			col.short[k], col.long[k] = next+short[1]*colShort, next+long[1]*colLong
			opening := short[0]*(rowShort+colShort) + long[0]*(rowLong+colLong)
			prob[k] = t[tapedOdds+k] * (next + opening*row.flex[k]*col.flex[k])
			if prob[k] >= least {
				mask |= 1 << k
			}
		}
		hits[at/lanes] = mask
	}
}
