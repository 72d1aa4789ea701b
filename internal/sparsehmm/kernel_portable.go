package sparsehmm

import "math"

// portableKernel is the twin of the vector kernel.
var portableKernel = kernel{
	weigh: weighGo, measure: measureGo, gather: gatherGo, enter: enterGo,
	sum: sumGo, best: bestGo, reverse: reverseGo, leave: leaveGo,
}

// The exponent of a float64 is stored with a bias, above its fraction.
const bias, fractionBits = 1023, 52

// powerOfTwo returns 2ⁿ, or 0 if that is too small to be a normal number.
func powerOfTwo(n int32) float64 {
	return math.Float64frombits(uint64(max(n+bias, 0)) << fractionBits)
}

func weighGo(factors *[3]cells, units *[tile]int32, corner *[tile]scale, sides *[tile + 1]scale) {
	for c := range tile {
		unit := max(corner[c].size, sides[c].size, sides[c+1].size)
		units[c] = unit
		factors[Match][c] = powerOfTwo(corner[c].unit - unit)
		factors[Insert][c] = powerOfTwo(sides[c].unit - unit)
		factors[Delete][c] = powerOfTwo(sides[c+1].unit - unit)
	}
}

func measureGo(dst *[tile]scale, units *[tile]int32, totals *cells) {
	for c, total := range totals {
		dst[c] = dead
		if exponent := int32(math.Float64bits(total) >> fractionBits); exponent > 0 {
			dst[c] = scale{units[c], units[c] + exponent - bias}
		}
	}
}

func gatherGo(dst, table []float64, x, y *[tile]int32) {
	for c := range tile {
		for k, v := range table[x[c]+y[c]:][:len(dst)/tile] {
			dst[k*tile+c] = v
		}
	}
}

func enterGo(dst, sent []float64, sentStride int, emit []float64, emitStride int, factor, totals *cells) {
	for k := range len(dst) / tile {
		out, in, e := (*cells)(dst[k*tile:]), (*cells)(sent[k*sentStride:]), (*cells)(emit[k*emitStride:])
		for c := range tile {
			v := in[c] * factor[c] * e[c]
			out[c] = v
			totals[c] += v
		}
	}
}

// sumGo takes half a tile at a time, which fits in registers.
func sumGo(dst []float64, stride int, nodes []float64, terms []term) {
	for half := 0; half < tile; half += 8 {
		var s0, s1, s2, s3, s4, s5, s6, s7 float64
		at := half
		for _, t := range terms {
			v, w := (*[8]float64)(nodes[int(t.at)+half:]), t.weight
			s0, s1, s2, s3 = s0+w*v[0], s1+w*v[1], s2+w*v[2], s3+w*v[3]
			s4, s5, s6, s7 = s4+w*v[4], s5+w*v[5], s6+w*v[6], s7+w*v[7]
			if t.last {
				out := (*[8]float64)(dst[at:])
				out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7] = s0, s1, s2, s3, s4, s5, s6, s7
				s0, s1, s2, s3, s4, s5, s6, s7 = 0, 0, 0, 0, 0, 0, 0, 0
				at += stride
			}
		}
	}
}

func bestGo(dst []float64, stride int, nodes []float64, terms []term) {
	var best cells
	at := 0
	for _, t := range terms {
		for c, v := range (*cells)(nodes[t.at:]) {
			best[c] = max(best[c], t.weight*v)
		}
		if t.last {
			*(*cells)(dst[at:]), best = best, cells{}
			at += stride
		}
	}
}

func reverseGo(values, nodes, uses []float64, terms []term) {
	for half := 0; half < tile; half += 8 {
		var s0, s1, s2, s3, s4, s5, s6, s7 float64
		at := len(nodes) - tile + half
		for k, t := range terms {
			f, v, w := (*[8]float64)(nodes[at:]), (*[8]float64)(values[int(t.at)+half:]), t.weight
			s0, s1, s2, s3 = s0+w*v[0], s1+w*v[1], s2+w*v[2], s3+w*v[3]
			s4, s5, s6, s7 = s4+w*v[4], s5+w*v[5], s6+w*v[6], s7+w*v[7]
			uses[k*lanes] += f[0]*v[0] + f[1]*v[1] + f[2]*v[2] + f[3]*v[3] + f[4]*v[4] + f[5]*v[5] + f[6]*v[6] + f[7]*v[7]
			if t.last {
				out := (*[8]float64)(values[at:])
				out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7] = s0, s1, s2, s3, s4, s5, s6, s7
				s0, s1, s2, s3, s4, s5, s6, s7 = 0, 0, 0, 0, 0, 0, 0, 0
				at -= tile
			}
		}
	}
}

func leaveGo(dst []float64, dstStride int, forward, backward, emit, posteriors []float64, emitStride int, totals *cells) {
	for k := range len(forward) / tile {
		out, f, b := (*cells)(dst[k*dstStride:]), (*cells)(forward[k*tile:]), (*cells)(backward[k*tile:])
		e, sums := (*cells)(emit[k*emitStride:]), (*cells)(posteriors[k*emitStride:])
		for c := range tile {
			out[c] = 0
			if f[c] > 0 {
				out[c] = b[c] * e[c]
				sums[c] += f[c] * b[c]
				totals[c] += f[c] * b[c]
			}
		}
	}
}
