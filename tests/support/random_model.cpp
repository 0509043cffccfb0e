#include "support/random_model.hpp"

#include <numeric>

namespace kvsize::test {
namespace {

Store random_store(Dice& dice) {
  const Count heads = dice.one_of({16, 32, 64});
  const Count width = dice.one_of({64, 128});
  const Attention attention{heads, dice.one_of({1, 2, 8, 16}), width, dice.one_of({64, 128})};
  Attention windowed = attention;
  windowed.window = Window{dice.one_of({128, 4096}), dice.between(0, 1) == 1};
  Attention cross = attention;
  cross.cross = true;
  const Latent latent{
      .heads = heads, .rank = 512, .rope_dim = 64, .key_dim = 192, .value_dim = 128};
  Latent compressed = latent;
  compressed.tokens_per_entry = dice.one_of({4, 128});
  const Recurrent recurrent{.conv_channels = (heads + 16) * width,
                            .conv_kernel = 4,
                            .conv_slots = 4,
                            .state_elements = heads * width * width,
                            .heads = heads,
                            .groups = 8,
                            .group_dim = width};
  return dice.one_of<Store>(
      {attention, windowed, cross, latent, compressed, Indexer{width}, recurrent, NoCache{}});
}

}  // namespace

Model random_model(Dice& dice) {
  Model model{.name = "random", .layers = dice.between(4, 40), .dtype = bf16};
  std::vector<Store> stores(static_cast<std::size_t>(dice.between(1, 3)));
  for (Store& store : stores) {
    store = random_store(dice);
  }
  LayerSet layers(static_cast<std::size_t>(model.layers));
  std::iota(layers.begin(), layers.end(), 0);
  for (const int layer : layers) {
    add_layer(model.cache, layer, stores[static_cast<std::size_t>(layer) % stores.size()]);
  }
  if (dice.between(0, 2) > 0) {
    model.max_seq = dice.one_of({4096, 131'072});
  }
  const Count hidden = dice.one_of({2048, 8192});
  model.weights = Weights{
      .tensors = {{"embedding", Role::embedding, {}, dice.one_of({32'000, 256'000}), hidden},
                  {"kv", Role::kv_projection, layers, 2048, hidden},
                  {"dense", Role::projection, layers, 8 * hidden, hidden},
                  {"experts", Role::expert, layers, hidden, hidden, dice.one_of({0, 0, 64})},
                  {"norm", Role::replicated, layers, hidden}},
      .tied_head = true};
  return model;
}

}  // namespace kvsize::test
