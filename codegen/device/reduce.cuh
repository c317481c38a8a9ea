// Reductions and scans across threads. Each works on an array of states, one for each result that a
// thread holds, and leaves the same bits in every thread that took part.

// Team: Size threads, Stride apart, that reduce together; Lanes neighbours share a warp.
template <int Stride, int Size, int Lanes, int Threads>
struct Team {
  static constexpr int kStride = Stride, kSize = Size, kLanes = Lanes, kThreads = Threads;
  static constexpr int kWarps = Size / Lanes, kTeams = Threads / Size;
  // How many lanes should share the joining of `copies` states of this size.
  static constexpr __device__ int lanesFor(int copies, int bytes) {
    return copies <= (bytes <= 4 ? 4 : 2) ? 1 : (copies | Lanes) & -(copies | Lanes);
  }
  static __device__ __forceinline__ int member() { return threadIdx.x / Stride % Size; }
  static __device__ __forceinline__ int number() {
    return kTeams == 1 ? 0 : threadIdx.x % Stride + threadIdx.x / (Stride * Size) * Stride;
  }
};

// startReduce: sets all states to the identity.
template <class State, int N>
__device__ __forceinline__ void startReduce(State (&states)[N]) {
#pragma unroll
  for (int i = 0; i < N; ++i) states[i] = State::identity();
}

// joinIf: without a branch, which would make the compiler compute `other` again for a later pass.
template <class State, class Other>
__device__ __forceinline__ void joinIf(bool counts, State& state, Other other) {
  State joined = state;
  joined.join(other);
  if (counts) state = joined;
}

// joinLanes: the states of one vector, by pairs.
template <class State, int N>
__device__ __forceinline__ State joinLanes(State (&lanes)[N]) {
#pragma unroll
  for (int distance = 1; distance < N; distance *= 2) {
#pragma unroll
    for (int i = 0; i + distance < N; i += 2 * distance) lanes[i].join(lanes[i + distance]);
  }
  return lanes[0];
}

// shuffleXor: the state that another lane of the warp holds.
template <class State>
__device__ __forceinline__ State shuffleXor(State state, int distance) {
  // Through a union, a state of 8-byte fields would pass through local memory.
  uint32_t words[(sizeof(State) + 3) / 4] = {};
  memcpy(words, &state, sizeof(State));
#pragma unroll
  for (uint32_t& word : words) word = __shfl_xor_sync(~0u, word, distance);
  memcpy(&state, words, sizeof(State));
  return state;
}

// warpReduce: across the members of a team that share a warp.
template <class T, int Lanes = T::kLanes, class State, int N>
__device__ __forceinline__ void warpReduce(State (&states)[N]) {
#pragma unroll
  for (int distance = T::kStride; distance < T::kStride * Lanes; distance *= 2) {
    const bool swaps = State::kOrdered && (threadIdx.x & distance) != 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const State mine = states[i], other = shuffleXor(mine, distance);
      states[i] = swaps ? other : mine;
      states[i].join(swaps ? mine : other);
    }
  }
}

// acrossLanes: the value of warpReduce for one state.
template <class T, int Lanes, class State>
__device__ __forceinline__ auto acrossLanes(State state) {
  State states[1] = {state};
  warpReduce<T, Lanes>(states);
  return states[0].first;
}

// joinFew: every warp joins all the copies of its teams' states, with its lanes sharing them.
template <class T, int Copies, int Lanes, class State, int N>
__device__ __forceinline__ void joinFew(State (&states)[N], const State* shared) {
  constexpr int kItems = N * T::kTeams;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const State* const first = shared + T::member() % Lanes * kItems + i * T::kTeams + T::number();
    states[i] = *first;
#pragma unroll
    for (int copy = Lanes; copy < Copies; copy += Lanes) states[i].join(first[copy * kItems]);
  }
  warpReduce<T, Lanes>(states);
}

// joinCopies: joins `copies` arrays of Items states, which follow each other, into `totals`. A few
// lanes share the copies of one item, and the warps share the items.
template <int Threads, int Items, int MostLanes, bool Global, class State>
__device__ __forceinline__ void joinCopies(State* from, int copies, State* totals) {
  constexpr int kLanes = Threads % 32 != 0 ? 1
                         : MostLanes >= 32 ? 32
                         : MostLanes >= 16 ? 16
                         : MostLanes >= 8  ? 8
                         : MostLanes >= 4  ? 4
                         : MostLanes >= 2  ? 2
                                           : 1;
  constexpr int kWidth = Threads % 32 != 0 ? 1 : 32 / kLanes, kGroups = Threads / (kWidth * kLanes);
  typedef Team<kWidth, kLanes, kLanes, Threads> Sharers;
  const int group = threadIdx.x / (kWidth * kLanes);
  for (int first = group * kWidth; first < Items; first += kGroups * kWidth) {
    const int item = first + threadIdx.x % kWidth;
    State total[1] = {State::identity()};
    // A batch is loaded before any of it is joined, so that its loads wait together.
    constexpr int kBatch = !Global ? 4 : sizeof(State) <= 4 ? 17 : sizeof(State) <= 16 ? 5 : 3;
    for (int copy = Sharers::member(); copy < copies && item < Items; copy += kBatch * kLanes) {
      State batch[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        State* const state = from + (copy + i * kLanes) * Items + item;
        batch[i] = copy + i * kLanes >= copies ? State::identity()
                                               : *(Global ? checkAccess(state, false) : state);
      }
      total[0].join(joinLanes(batch));
    }
    warpReduce<Sharers>(total);
    if (item < Items && Sharers::member() == 0) totals[item] = total[0];
  }
}

// loadTotals: each thread takes the results of its team.
template <class T, class State, int N>
__device__ __forceinline__ void loadTotals(State (&states)[N], State* totals) {
#pragma unroll
  for (int i = 0; i < N; ++i) states[i] = totals[i * T::kTeams + T::number()];
}

// blockReduce: across the warps of a team, after warpReduce.
template <class T, class State, int N>
__device__ __forceinline__ void blockReduce(State (&states)[N], State* shared) {
  constexpr int kItems = N * T::kTeams;
  constexpr int kSharing = T::lanesFor(T::kWarps, sizeof(State));
  const int member = T::member();
  State* const mine = shared + T::number();
  if (member % T::kLanes == 0) {
#pragma unroll
    for (int i = 0; i < N; ++i) mine[member / T::kLanes * kItems + i * T::kTeams] = states[i];
  }
  __syncthreads();
  if constexpr (N * T::kWarps / kSharing <= 8) {
    joinFew<T, T::kWarps, kSharing>(states, shared);
  } else {
    // A tuple takes many shuffles, so fewer lanes share its copies.
    constexpr int kSpare = T::kThreads / kItems, kWanted = T::kWarps / (sizeof(State) > 8 ? 16 : 2);
    joinCopies<T::kThreads, kItems, (kSpare < kWanted ? kSpare : kWanted), false>(shared, T::kWarps,
                                                                                  shared);
    __syncthreads();
    loadTotals<T>(states, shared);
  }
}

// clusterReduce: across the blocks of a cluster, each of which sends its states to all.
template <class T, int Blocks, class State, int N>
__device__ __forceinline__ void clusterReduce(State (&states)[N], int rank, State* shared) {
  constexpr int kItems = N * T::kTeams;
  State* const mine = shared + T::number();
  waitForCluster();
  for (int block = T::member(); block < Blocks; block += T::kSize) {
    State* const theirs = inBlock(mine + rank * kItems, block);
#pragma unroll
    for (int i = 0; i < N; ++i) theirs[i * T::kTeams] = states[i];
  }
  syncCluster();
  joinFew<T, Blocks, T::lanesFor(Blocks, sizeof(State))>(states, shared);
}

// publishPartials: the first step of a grid reduction, before its barrier.
template <class T, class State, int N>
__device__ __forceinline__ void publishPartials(State (&states)[N], State* partials, int block) {
  if (T::member() != 0) return;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    *checkAccess(partials + (block * N + i) * T::kTeams + T::number(), true) = states[i];
  }
}

// gatherPartials: the second, in which each block joins the partials of all.
template <class T, class State, int N>
__device__ __forceinline__ void gatherPartials(State (&states)[N], State* partials, int blocks,
                                               State* shared) {
  joinCopies<T::kThreads, N * T::kTeams, T::kSize / N, true>(partials, blocks, shared);
  __syncthreads();
  loadTotals<T>(states, shared);
}

// loadShare: the second step where there are many partials. Each of the blocks takes a share of the
// items, and the threads of its teams share the copies of one, which they then reduce.
template <class T, int Items, int Blocks, class State, int N>
__device__ __forceinline__ void loadShare(State (&share)[N], State* partials, int block) {
  constexpr int kCopies = (Blocks + T::kSize - 1) / T::kSize;
  State copies[N][kCopies];
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const int item = (block * N + i) * T::kTeams + T::number();
#pragma unroll
    for (int j = 0; j < kCopies; ++j) {
      const int copy = j * T::kSize + T::member();
      copies[i][j] = item < Items && copy < Blocks
                         ? *checkAccess(partials + copy * Items + item, false)
                         : State::identity();
    }
  }
#pragma unroll
  for (int i = 0; i < N; ++i) share[i] = joinLanes(copies[i]);
}

// storeShare: leaves those totals in place of the first block's partials, for after a barrier.
template <class T, int Items, class State, int N>
__device__ __forceinline__ void storeShare(State (&share)[N], State* partials, int block) {
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const int item = (block * N + i) * T::kTeams + T::number();
    if (item < Items && T::member() == 0) *checkAccess(partials + item, true) = share[i];
  }
}

// scanLanes: returns the join of the lower lanes' states, and makes `state` that of all lanes.
template <int Lanes, class State>
__device__ __forceinline__ State scanLanes(State& state) {
  State before = State::identity();
#pragma unroll
  for (int distance = 1; distance < Lanes; distance *= 2) {
    const State other = shuffleXor(state, distance);
    if (threadIdx.x & distance) before.join(other);
    state.join(other);
  }
  return before;
}

// warpScan: each total becomes the carry and the lower members' totals; the carry takes them all.
// A row's totals are those of stretches that follow each other.
template <class T, class State, int N, int Rows>
__device__ __forceinline__ void warpScan(State (&totals)[N], State (&carries)[Rows]) {
#pragma unroll
  for (int i = 0; i < N; ++i) {
    State before = scanLanes<T::kLanes>(totals[i]);
    before.join(carries[i * Rows / N]);
    carries[i * Rows / N].join(totals[i]);
    totals[i] = before;
  }
}

// blockScan: likewise for a team of several warps.
template <class T, class State, int N, int Rows>
__device__ __forceinline__ void blockScan(State (&totals)[N], State (&carries)[Rows],
                                          State* shared) {
  State* const mine = shared + T::number() * T::kWarps * N;
  const int warp = T::member() / 32;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const State before = scanLanes<32>(totals[i]);
    if (threadIdx.x % 32 == 0) mine[warp * N + i] = totals[i];
    totals[i] = before;
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < N; ++i) {
#pragma unroll
    for (int other = 0; other < T::kWarps; ++other) {
      if (other == warp) totals[i].join(carries[i * Rows / N]);
      carries[i * Rows / N].join(mine[other * N + i]);
    }
  }
}
