name: medsam
_target_: rbqe.predictors.architectures.medsam.load_medsam
# medsam_vit_b.pth is the official file, which is downloaded once and checked by its MD5. Any other SAM weights
# (a file, a folder or a name on the Hugging Face hub) work too, and are labelled as a stand-in.
weights: ${profile.medsam_weights}
